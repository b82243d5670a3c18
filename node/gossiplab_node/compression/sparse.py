"""Lossless forms of a vector with many zeros: what the dense algorithms send of a pruned model.

Each message says where its own zeros are, so nodes need not agree on a mask. An entry counts as zero only if
all its bits are, so -0.0 and NaN arrive as they left.

    dense     every value as float32
    bitmask   a bit for each entry, then the non-zero values
    index     their count, a uint32 position for each, then the non-zero values
    auto      for each chunk of CHUNK entries, the shortest `Form` of its support, then the non-zero values
"""

from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.floats import pack_floats, unpack_floats
from gossiplab_node.compression.positions import pack_positions, read_positions
from gossiplab_node.compression.streams import Flags, Payload, Reader, pack_count, pack_flags
from gossiplab_node.errors import PeerError

# Short enough to follow the density from layer to layer, and to stay in the CPU's cache.
CHUNK = 1 << 16


class Form(IntEnum):
    """How a chunk says which entries follow. The last three list positions as entropy-coded gaps."""

    ALL = 0
    BITMASK = 1
    INDEX = 2
    PRESENT = 3
    ABSENT = 4
    CHANGES = 5
    """Where runs begin and end, which suits pruned channels."""


def pack_sparse(vector: Tensor, encoding: str) -> Payload:
    if encoding == "dense":
        return pack_floats(vector)
    words = vector.numpy(force=True).astype("<f4", copy=False).view("<u4")
    support = words != 0
    if encoding == "auto":
        head, support = pack_support(support, entry_bytes=4)
    else:
        head = pack_flags(support) if encoding == "bitmask" else _pack_index(support)
    return b"".join([head, words.compress(support).data])


def unpack_sparse(payload: Payload, size: int, device: torch.device, encoding: str) -> Tensor:
    """The `size` values in `payload`. Never write to them."""
    if encoding == "dense":
        return unpack_floats(payload, size, device)
    reader = Reader(payload)
    read = {"bitmask": Reader.flags, "index": _read_index, "auto": read_support}[encoding]
    positions = read(reader, size).nonzero()[0]
    words = np.zeros(size, "<u4")
    words[positions] = np.frombuffer(reader.take(4 * len(positions)), "<u4")
    reader.finish()
    return torch.from_numpy(words.view("<f4")).to(device)


def pack_support(support: Flags, entry_bytes: int | None = None) -> tuple[bytes, Flags]:
    """The code of `support`, and what `read_support` makes of it.

    That is `support` itself, unless `entry_bytes` is given: then a chunk is filled in if its few absent
    entries cost less at that size than saying where they are.
    """
    support, parts = support.copy(), []
    for start in range(0, len(support), CHUNK):
        chunk = support[start : start + CHUNK]
        absent = len(chunk) - np.count_nonzero(chunk)
        code = _pack_chunk(chunk) if absent else bytes([Form.ALL])
        if entry_bytes and absent * entry_bytes < len(code):
            code, chunk[:] = bytes([Form.ALL]), True
        parts.append(code)
    return b"".join(parts), support


def read_support(reader: Reader, size: int) -> Flags:
    chunks = [_read_chunk(reader, min(CHUNK, size - start)) for start in range(0, size, CHUNK)]
    return np.concatenate(chunks) if chunks else np.zeros(0, np.bool_)


def _pack_chunk(support: Flags) -> bytes:
    lists = {Form.PRESENT: support, Form.ABSENT: ~support, Form.CHANGES: np.diff(support, prepend=False)}
    form = min(lists, key=lambda form: np.count_nonzero(lists[form]))
    positions = lists[form].nonzero()[0]
    codes = {Form.BITMASK: pack_flags(support), form: pack_count(len(positions)) + pack_positions(positions)}
    if 32 * np.count_nonzero(support) < len(support):  # otherwise the bitmask is shorter
        codes[Form.INDEX] = _pack_index(support)
    form = min(codes, key=lambda form: len(codes[form]))
    return bytes([form]) + codes[form]


def _read_chunk(reader: Reader, size: int) -> Flags:
    form = reader.take(1)[0]
    match form:
        case Form.ALL:
            return np.ones(size, np.bool_)
        case Form.BITMASK:
            return reader.flags(size)
        case Form.INDEX:
            return _read_index(reader, size)
        case Form.PRESENT | Form.ABSENT | Form.CHANGES:
            listed = np.zeros(size, np.bool_)
            listed[read_positions(reader, reader.count(size), size)] = True
            if form == Form.CHANGES:
                return np.logical_xor.accumulate(listed)
            return listed if form == Form.PRESENT else ~listed
    raise PeerError("the payload names an unknown form")


def _pack_index(support: Flags) -> bytes:
    positions = support.nonzero()[0]
    return pack_count(len(positions)) + positions.astype("<u4").tobytes()


def _read_index(reader: Reader, size: int) -> Flags:
    positions = np.frombuffer(reader.take(4 * reader.count(size)), "<u4").astype(np.int64)
    if len(positions) and (positions[-1] >= size or (positions[1:] <= positions[:-1]).any()):
        raise PeerError(f"the payload's positions do not rise, or do not stay below {size}")
    support = np.zeros(size, np.bool_)
    support[positions] = True
    return support
