import contextlib
import zlib

import numpy as np
import pytest
import torch
from torch import nn

from gossiplab_node.compression.streams import pack_count
from gossiplab_node.errors import InputError
from gossiplab_node.models.dense import mlp
from gossiplab_node.pruning import load_model
from gossiplab_node.pruning.compact import MAGIC, Blueprint, pack_model, unpack_model, with_checksum

BLUEPRINT = Blueprint(model="mlp", options={"hidden": [256]}, input_shape=(200,), classes=10)


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = mlp((200,), 10, (256,))
    weight = model[1].weight.data.normal_()
    weight[weight.abs() < weight.abs().quantile(0.8)] = 0
    return model


@pytest.fixture
def load(tmp_path):
    def load(content, *arguments):
        (tmp_path / "model.compact").write_bytes(content)
        return load_model(tmp_path / "model.compact", *arguments)

    return load


def test_every_type_shape_and_bit_survives():
    module = nn.Module()
    tensors = [
        torch.tensor([-0.0, 0, float("nan"), 1e-45]),
        torch.tensor(2**40),
        torch.zeros(3, 0),
        torch.tensor([True, False]),
        torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last),
        *(torch.randn(7, dtype=dtype) for dtype in (torch.float64, torch.float16, torch.bfloat16)),
        torch.randn(7, dtype=torch.complex64),
    ]
    for index, tensor in enumerate(tensors):
        module.register_buffer(f"b{index}", tensor)
    blueprint, state = unpack_model(pack_model(module, BLUEPRINT))
    assert blueprint == BLUEPRINT
    for tensor, read in zip(tensors, state.values(), strict=True):
        assert (read.dtype, read.shape) == (tensor.dtype, tensor.shape)
        assert torch.equal(read.flatten().view(torch.uint8), tensor.flatten().view(torch.uint8))


def test_a_type_that_no_file_holds_is_named(model):
    model.register_buffer("phases", torch.ones(2, dtype=torch.complex128))
    with pytest.raises(InputError, match="`phases` is of type complex128"):
        pack_model(model, BLUEPRINT)


def test_a_file_is_smaller_than_its_nonzero_values_and_loads_with_one_call(model, load):
    content, inputs, stream = pack_model(model, BLUEPRINT), torch.randn(5, 200), torch.get_rng_state()
    assert len(content) < 4 * sum(int(p.count_nonzero()) for p in model.parameters())
    loaded = load(content)
    assert torch.equal(loaded(inputs), model(inputs)) and not loaded.training
    assert torch.equal(stream, torch.get_rng_state())


def test_int8_is_within_half_a_step_and_keeps_zeros(model, load):
    weight = model[1].weight.data
    weight[0] = 0
    content = pack_model(model, BLUEPRINT, int8=True)
    rounded = load(content)[1]
    assert ((rounded.weight - weight).abs() <= weight.abs().amax(1, keepdim=True) / 253).all()
    assert torch.equal(rounded.weight == 0, weight == 0) and torch.equal(rounded.bias, model[1].bias)
    assert len(content) < 0.4 * len(pack_model(model, BLUEPRINT))


def test_a_file_cannot_make_the_reader_run_code(model, load, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit")
    content = pack_model(model, BLUEPRINT.model_copy(update={"model": f"{tmp_path}/mine.py:build"}))
    with pytest.raises(InputError, match="a model of your own"):
        load(content)
    assert torch.equal(load(content, mlp)[1].weight, model[1].weight)


def with_header(text):
    header = zlib.compress(text.encode())
    return with_checksum(pack_count(len(header)) + header)


def test_bad_files_name_their_cause(model, load):
    good = pack_model(model, BLUEPRINT)
    huge = '{"w": {"shape": [1000000, 1000000], "type": "float32"}}'
    changes = ({"classes": 11}, {"options": {"hidden": [10**9]}}, {"widths": (4, 4)})
    wrong_shape, huge_model, wrong_widths = (
        pack_model(model, BLUEPRINT.model_copy(update=c)) for c in changes
    )
    for content, cause in [
        (b"", "is not a compact model file"),
        (good[:-1], "cut short"),
        (good[:99] + bytes([good[99] ^ 1]) + good[100:], "damaged"),
        (with_checksum(good[len(MAGIC) + 4 :] + b"\0"), "too many"),
        (with_header('{"format": 2}'), "has format 2"),
        (with_header('{"format": 1}'), "malformed header"),
        (
            with_header(f'{{"format": 1, "blueprint": {BLUEPRINT.model_dump_json()}, "tensors": {huge}}}'),
            "most_values",
        ),
        (huge_model, "most_values"),
        (wrong_shape, "does not fit"),
        (wrong_widths, "does not fit"),
    ]:
        with pytest.raises(InputError, match=rf"model\.compact .*{cause}"):
            load(content)


def test_damage_behind_a_valid_checksum_is_refused_or_read():
    random, body = np.random.default_rng(0), pack_model(mlp((9,), 3, (4,)), BLUEPRINT, True)[len(MAGIC) + 4 :]
    for _ in range(500):
        damaged = bytearray(body)
        damaged[random.integers(len(body))] = random.integers(256)
        with contextlib.suppress(InputError):
            assert unpack_model(with_checksum(bytes(damaged)))[1]["1.weight"].shape == (4, 9)


def test_a_model_of_integer_inputs_loads_with_its_class_names(load):
    def build(input_shape, classes):
        return nn.Sequential(nn.Embedding(20, 4), nn.Flatten(), nn.Linear(4 * input_shape[0], classes))

    facts = {"input_shape": (6,), "classes": 2, "input_type": "int64", "class_names": ("no", "yes")}
    model, tokens = build((6,), 2), torch.randint(20, (3, 6))
    content = pack_model(model, Blueprint(model="mine.py:build", **facts))
    assert torch.equal(load(content, build)(tokens), model(tokens))
    assert unpack_model(content)[0].class_names == ("no", "yes")
