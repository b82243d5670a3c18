"""The contract, for every compressor under both scopes."""

import math
import random
import tracemalloc
from pathlib import Path

import pytest
import torch

from gossiplab_node.compression import NonFiniteError, build_compressor
from gossiplab_node.config.compression import COMPRESSORS, CompressorConfig
from gossiplab_node.errors import InputError, PeerError

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLE = f"{Path(__file__).parents[2] / 'examples/my_compressor.py'}:Int8"
SHAPES = [(6, 3, 3, 3), (6,), (0,), (), (10, 24), (3, 0), (10,)]
SIZE = sum(map(math.prod, SHAPES))


@pytest.fixture(params=[*COMPRESSORS, pytest.param(EXAMPLE, id="plugin")])
def name(request):
    return request.param


@pytest.fixture(params=["model", "tensor"])
def build(request, name):
    torch.manual_seed(0)
    config = CompressorConfig(name=name, scope=request.param, ratio=0.1, levels=4, rank=2)
    return lambda shapes=SHAPES: build_compressor(config, shapes)


def dense(update, size=SIZE, device="cpu"):
    target = torch.zeros(size, device=device)
    update.add_to(target)
    return target


def vectors():
    yield torch.randn(SIZE)
    yield torch.randn(SIZE) ** 5
    yield torch.ones(SIZE)
    yield -torch.eye(SIZE)[200]
    yield torch.randn(SIZE) * 1e-25
    yield torch.randn(SIZE) * 1e25


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_sender_and_receiver_hold_the_same_bits(build, device):
    sender, receiver = build(), build()
    for vector in vectors():
        payload, update = sender.compress(vector.to(device))
        sent = dense(update, device=device)
        for received in (payload, memoryview(b"x" + payload)[1:]):
            bits = dense(receiver.decode(received), device=device).view(torch.int32)
            assert torch.equal(bits, sent.view(torch.int32))


def test_the_global_seed_decides_the_payload(build):
    compressor, vector = build(), torch.randn(SIZE)
    torch.manual_seed(1)
    payload = compressor.encode(vector)
    torch.manual_seed(1)
    assert compressor.compress(vector)[0] == payload


def test_results_do_not_alias_the_vector(build):
    vector = torch.randn(SIZE)
    original = vector.clone()
    payload, update = build().compress(vector)
    assert torch.equal(vector, original)
    before = bytes(payload), dense(update)
    vector.zero_()
    assert memoryview(payload).readonly
    assert payload == before[0]
    assert torch.equal(dense(update), before[1])


def test_add_to_weighs_and_adds_in_place(build):
    _, update = build().compress(torch.randn(SIZE, requires_grad=True))
    buffer = torch.randn(SIZE + 2)
    expected = buffer.clone()
    expected[1:-1] -= 0.25 * dense(update)
    update.add_to(buffer[1:-1], -0.25)
    torch.testing.assert_close(buffer, expected)


def test_contraction(build, name):
    compressor = build()
    assert 0 < compressor.contraction <= 1
    trials = 150 if any(word in name for word in ("rand", "qsgd", "low_rank")) else 1
    for vector in vectors():
        errors = torch.stack([vector - dense(compressor.compress(vector)[1]) for _ in range(trials)])
        shares = errors.double().square().sum(1) / vector.double().square().sum()
        noise = 4 * shares.std(correction=0) / trials**0.5
        # A spike that random-k finds too rarely to be seen in these trials has no spread either.
        unseen = compressor.contraction if "randk" in name and vector.count_nonzero() == 1 else 0
        assert shares.mean() <= 1 - compressor.contraction + noise + unseen + 1e-6


def test_zero_stays_zero_and_is_not_silence(build):
    payload = build().encode(torch.zeros(SIZE))
    assert len(payload) > 0
    assert not dense(build().decode(payload)).any()


@pytest.mark.parametrize("shapes", [[()], [(1, 1)], [(2,)], [(1,), (1,), (1,)]])
def test_tiny_models(build, shapes):
    compressor = build(shapes)
    update = compressor.decode(compressor.encode(torch.full([compressor.size], -3.0)))
    values = dense(update, compressor.size)
    assert values.min() < -1
    assert values.max() <= 0


@pytest.mark.parametrize("shapes", [[], [(0,)]])
def test_an_empty_model_is_refused(build, shapes):
    with pytest.raises(InputError, match="the model has 0"):
        build(shapes)


def test_a_vector_of_another_model_is_refused(build):
    for vector in (torch.zeros(SIZE + 1), torch.zeros(SIZE, dtype=torch.float64)):
        with pytest.raises(ValueError, match=f"expected {SIZE} float32 values"):
            build().encode(vector)


@pytest.mark.parametrize("value", [math.nan, -math.nan, math.inf, -math.inf])
def test_non_finite_input(build, value):
    compressor = build()
    for position in (0, 168, 300, SIZE - 1):
        vector = torch.randn(SIZE)
        vector[position] = value
        for method in (compressor.encode, compressor.compress):
            with pytest.raises(NonFiniteError):
                method(vector)


def test_a_payload_of_the_wrong_length_is_refused(build):
    compressor = build()
    payload = bytes(compressor.encode(torch.randn(SIZE)))
    for damaged in [payload + b"\0", *(payload[:length] for length in range(len(payload)))]:
        with pytest.raises(PeerError):
            compressor.decode(damaged)


def test_a_damaged_payload_is_refused_or_finite(build):
    compressor, chance = build(), random.Random(0)
    payload = compressor.encode(torch.randn(SIZE))
    for _ in range(200):
        damaged = bytearray(payload)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 127, 255, chance.randrange(256)])
        try:
            update = compressor.decode(bytes(damaged))
        except PeerError:
            continue
        assert dense(update).isfinite().all()


@pytest.mark.parametrize("payload", [b"\0" * 64, b"\xff" * 64, b"\1" * 64], ids=["0", "255", "1"])
def test_a_short_payload_for_a_huge_model_allocates_nothing(build, payload):
    compressor = build([(10_000, 10_000)])
    tracemalloc.start()
    try:
        with pytest.raises(PeerError):
            compressor.decode(payload)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()
