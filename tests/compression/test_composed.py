"""Each operator against its definition."""

import pytest
import torch
from pydantic import ValidationError

from gossiplab_node.compression import NonFiniteError, build_compressor
from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.config.model import ModelConfig
from gossiplab_node.errors import PeerError
from gossiplab_node.models import build_model


def build(sizes, **keys):
    return build_compressor(CompressorConfig(**keys), [(size,) for size in sizes])


def apply(compressor, vector):
    target = torch.zeros(len(vector))
    compressor.decode(compressor.encode(torch.as_tensor(vector))).add_to(target)
    return target


def topk(vector):
    kept = vector.abs().topk(max(1, len(vector) // 10)).indices
    return torch.zeros_like(vector).index_copy(0, kept, vector[kept])


def sign(vector):
    return vector.sign() * vector.abs().sum() / vector.count_nonzero()


DEFINITIONS = {"identity": torch.clone, "topk": topk, "sign": sign, "sign_topk": lambda v: sign(topk(v))}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("scope", ["model", "tensor"])
def test_deterministic_operators(name, scope):
    sizes = [300, 7, 1, 45]
    vector = torch.cat([torch.randn(size) * 3**index for index, size in enumerate(sizes)])
    blocks = vector.split(sizes) if scope == "tensor" else [vector]
    expected = torch.cat([DEFINITIONS[name](block) for block in blocks])
    torch.testing.assert_close(apply(build(sizes, name=name, scope=scope, ratio=0.1), vector), expected)


def test_topk_ranks_by_magnitude():
    assert apply(build([4], name="topk", ratio=0.5), [-9, 0.1, -8, 0.2]).tolist() == [-9, 0, -8, 0]


@pytest.mark.parametrize(("ratio", "count"), [(0.29, 29), ("7%", 7), (0.019, 1), (1e-9, 1), (1, 100)])
@pytest.mark.parametrize("name", ["topk", "randk"])
def test_how_many_are_kept(name, ratio, count):
    compressor = build([100], name=name, ratio=ratio)
    assert apply(compressor, torch.ones(100)).sum() == count
    assert compressor.contraction == count / 100


@pytest.mark.parametrize("keys", [{"ratio": 0}, {"levels": 0}, {"rank": 0}, {"name": "top"}])
def test_impossible_settings(keys):
    with pytest.raises(ValidationError):
        CompressorConfig(**keys)


def test_randk_is_uniform_in_each_tensor_and_sends_only_a_seed():
    compressor = build([8, 12], name="randk", ratio=0.25, scope="tensor")
    draws = torch.stack([apply(compressor, torch.ones(20)) for _ in range(1000)])
    assert (draws[:, :8].sum(1) == 2).all()
    assert (draws.mean(0) - 0.25).abs().max() < 0.05
    assert len(compressor.encode(torch.ones(20))) == 4 + 5 * 4


@pytest.mark.parametrize("name", ["qsgd", "qsgd_topk"])
@pytest.mark.parametrize("levels", [1, 4, 256])
def test_qsgd_is_unbiased_before_its_scaling(name, levels):
    blocks = [torch.randn(40), 100 * torch.randn(20)]
    compressor = build([40, 20], name=name, levels=levels, ratio=0.1, scope="tensor")
    draws = torch.stack([apply(compressor, torch.cat(blocks)) for _ in range(400)])
    for block, drawn in zip(blocks, draws.split([40, 20], dim=1), strict=True):
        kept = block if name == "qsgd" else topk(block)
        k = int(kept.count_nonzero())
        beta = min(k / levels**2, k**0.5 / levels)
        exact, rounded = (values * levels / kept.norm() for values in (kept, drawn * (1 + beta)))
        assert (rounded - rounded.round()).abs().max() < 1e-3
        assert (rounded - exact).abs().max() < 1
        assert (rounded.mean(0) - exact).abs().max() < 0.1


def test_a_norm_beyond_float32_is_divergence():
    with pytest.raises(NonFiniteError):
        build([4], name="qsgd").encode(torch.full([4], 3e38))


@pytest.mark.parametrize("ratio", [0.02, 0.5])
def test_the_contraction_of_sign_topk_is_reached(ratio):
    compressor = build([100], name="sign_topk", ratio=ratio)
    worst = [torch.ones(100), torch.eye(100)[5]]
    lost = max((v - apply(compressor, v)).square().sum() / v.square().sum() for v in worst)
    assert lost == pytest.approx(1 - compressor.contraction)


def test_each_tensor_must_get_its_share_of_positions():
    payload = build([8], name="topk", ratio=0.25).encode(torch.arange(8.0))
    with pytest.raises(PeerError, match="each tensor's share"):
        build([4, 4], name="topk", ratio=0.25, scope="tensor").decode(payload)


def test_the_wire_format_of_sign_topk():
    vector = torch.zeros(16)
    vector[[1, 6]] = torch.tensor([-3.0, 1.0])
    # Gaps 1 and 4 under Rice order 1: buckets 0 and 2, places 1 and 0. Then the scale 2.0, and the signs.
    expected = bytes([1, 0b1001, 0b01]) + b"\0\0\0\x40" + bytes([0b01])
    assert build([16], name="sign_topk", ratio=0.125).encode(vector) == expected


def test_positions_are_exact_beyond_what_float32_counts():
    size = 33_630_016
    vector, positions = torch.zeros(size), [3, 2**24 + 1, 2**25 + 1, size - 1]
    vector[positions] = torch.tensor([1.0, -2, 3, -4])
    compressor = build([size], name="topk", ratio=4 / size)
    compressor.decode(compressor.encode(vector)).add_to(vector, -1)
    assert vector.count_nonzero() == 0


@pytest.mark.parametrize(("scope", "most"), [("model", 9.3), ("tensor", 10)])
def test_bits_for_a_kept_entry_of_resnet20(scope, most):
    weights = list(build_model(ModelConfig(name="resnet20"), (3, 32, 32), 10).parameters())
    compressor = build_compressor(CompressorConfig(scope=scope), [weight.shape for weight in weights])
    for vector in (torch.randn(compressor.size), torch.cat([weight.flatten() for weight in weights])):
        assert 8 * len(compressor.encode(vector)) / apply(compressor, vector).count_nonzero() <= most


def test_topk_of_a_whole_long_vector_is_exact():
    vector = torch.randn(2**20)
    assert torch.equal(apply(build([2**20], name="topk", ratio=1), vector), vector)
