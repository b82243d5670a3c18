"""Fuzzes every decoder: a payload must be refused with PeerError, or add only finite values.

    python fuzz/codecs.py -max_total_time=60

Inputs are used three ways: as a payload, as damage to a valid payload, and as a vector to compress.
"""

import sys

import atheris
import numpy as np
import torch

with atheris.instrument_imports(include=["gossiplab_node.compression"]):
    from gossiplab_node.compression import Compressor, NonFiniteError, Update, build_compressor
from gossiplab_node.config.compression import COMPRESSORS, CompressorConfig
from gossiplab_node.errors import PeerError

SHAPES = [torch.Size(shape) for shape in [(4, 9), (4,), (), (3, 8)]]
SIZE = sum(shape.numel() for shape in SHAPES)

torch.manual_seed(0)
CASES = [
    build_compressor(CompressorConfig(name=name, scope=scope, ratio=ratio, levels=levels), SHAPES)
    for name in COMPRESSORS
    for scope in ("model", "tensor")
    for ratio, levels in [(0.05, 2), (0.5, 1000)]
]
VALID = [bytes(compressor.encode(torch.randn(SIZE))) for compressor in CASES]


def dense(update: Update) -> torch.Tensor:
    target = torch.zeros(SIZE)
    update.add_to(target)
    assert target.isfinite().all()
    return target


def decode(compressor: Compressor, payload: bytes) -> None:
    try:
        update = compressor.decode(payload)
    except PeerError:
        return
    dense(update)


def round_trip(compressor: Compressor, data: bytes) -> None:
    vector = torch.from_numpy(np.resize(np.frombuffer(data, np.uint8), 4 * SIZE).view(np.float32))
    try:
        payload, update = compressor.compress(vector)
    except NonFiniteError:
        assert not (vector.abs() < 1e36).all()
        return
    assert vector.isfinite().all()
    assert torch.equal(dense(update), dense(compressor.decode(payload)))


def test_one_input(data: bytes) -> None:
    if len(data) < 2:
        return
    case, use, data = data[0] % len(CASES), data[1] % 3, data[2:]
    if use == 0:
        decode(CASES[case], data)
    elif use == 1:
        damaged = bytearray(VALID[case])
        for place, value in zip(data[::2], data[1::2], strict=False):
            damaged[place % len(damaged)] = value
        decode(CASES[case], bytes(damaged))
    else:
        round_trip(CASES[case], data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
