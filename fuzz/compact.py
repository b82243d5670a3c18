"""Fuzzes the reader of compact model files and the sparse encodings: bad input may only be refused.

    python fuzz/compact.py -max_total_time=60

A file gets a valid checksum after it is damaged, or little would get past that. Inputs are used four ways: as
damage to a file's tensors, as damage to its header's text, as a sparse payload, and as a vector to encode.
"""

import sys
import zlib
from contextlib import suppress

import atheris
import numpy as np
import torch

with atheris.instrument_imports(include=["gossiplab_node.compression", "gossiplab_node.pruning"]):
    from gossiplab_node.compression.sparse import pack_sparse, unpack_sparse
    from gossiplab_node.compression.streams import Reader, pack_count
    from gossiplab_node.pruning.compact import (
        MAGIC,
        Blueprint,
        assemble,
        pack_model,
        unpack_model,
        with_checksum,
    )
from gossiplab_node.config.algorithm import ENCODINGS
from gossiplab_node.errors import InputError, PeerError
from gossiplab_node.models.dense import mlp

MOST_VALUES = 100_000
CPU = torch.device("cpu")


def valid_file(int8: bool, threshold: float) -> tuple[bytes, bytes]:
    """The header's text, and the tensors."""
    model = mlp((40,), 3, (8,))
    for parameter in model.parameters():
        parameter.data[parameter.abs() < threshold] = 0
    blueprint = Blueprint(model="mlp", options={"hidden": [8]}, input_shape=(40,), classes=3)
    reader = Reader(pack_model(model, blueprint, int8)[len(MAGIC) + 4 :])
    return zlib.decompress(reader.take(reader.count(10_000))), bytes(reader.rest)


torch.manual_seed(0)
FILES = [valid_file(int8, threshold) for int8 in (False, True) for threshold in (0.005, 0.15)]


def damaged(content: bytes, data: bytes) -> bytes:
    result = bytearray(content)
    for high, low, value in zip(data[::3], data[1::3], data[2::3], strict=False):
        result[(high << 8 | low) % len(result)] = value
    return bytes(result)


def read(text: bytes, tensors: bytes) -> None:
    header = zlib.compress(text)
    with suppress(InputError):
        blueprint, state = unpack_model(
            with_checksum(pack_count(len(header)) + header + tensors), MOST_VALUES
        )
        assemble(blueprint, state, most_values=MOST_VALUES)


def test_one_input(data: bytes) -> None:
    if len(data) < 2:
        return
    (text, tensors), encoding, use, data = FILES[data[0] % 4], ENCODINGS[data[0] % 4], data[1] % 4, data[2:]
    if use == 0:
        read(text, damaged(tensors, data))
    elif use == 1:
        read(damaged(text, data), tensors)
    elif use == 2:
        with suppress(PeerError):
            assert len(unpack_sparse(data, 50, CPU, encoding)) == 50
    else:
        words = torch.from_numpy(np.frombuffer(data, np.int8).astype(np.int32) // 128 * -(2**31 - 5))
        payload = pack_sparse(words.view(torch.float32), encoding)
        assert torch.equal(unpack_sparse(payload, len(words), CPU, encoding).view(torch.int32), words)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
