"""Codes a state dict's tensors for the compact file.

A tensor is its support (compression/sparse.py), then the highest byte of each non-zero entry under a Huffman
code, then the other bytes as they are. That byte is a float's sign and exponent, or all of an int8; the rest of a
trained weight is as good as random.

As int8, each output channel is scaled so that its largest |w| is 127, and rounded. Zeros stay zeros.
"""

import zlib

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.sparse import pack_support, read_support
from gossiplab_node.compression.streams import Reader, pack_count
from gossiplab_node.errors import PeerError
from gossiplab_node.state.tensorfile import octets

_RAW_DEFLATE = -15


def pack_tensor(tensor: Tensor) -> bytes:
    width = tensor.element_size()
    words = octets(tensor).view(f"<u{width}")
    code, support = pack_support(words != 0)
    entries = words.compress(support).view(np.uint8).reshape(-1, width)
    huffman = zlib.compressobj(wbits=_RAW_DEFLATE, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    highest = huffman.compress(entries[:, -1].tobytes()) + huffman.flush()
    return b"".join([code, pack_count(len(highest)), highest, entries[:, :-1].tobytes()])


def read_tensor(reader: Reader, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    tensor, width = torch.zeros(shape, dtype=dtype), dtype.itemsize
    positions = read_support(reader, tensor.numel()).nonzero()[0]
    count, huffman = len(positions), zlib.decompressobj(_RAW_DEFLATE)
    try:
        highest = huffman.decompress(reader.take(reader.count(len(reader.rest))), count + 1)
    except zlib.error as error:
        raise PeerError(f"a tensor's values cannot be read: {error}") from None
    if len(highest) != count:
        raise PeerError(f"a tensor does not hold the {count} values that it should")
    entries = np.empty((count, width), np.uint8)
    entries[:, -1] = np.frombuffer(highest, np.uint8)
    entries[:, :-1] = np.frombuffer(reader.take(count * (width - 1)), np.uint8).reshape(count, width - 1)
    if count:
        words = octets(tensor).view(f"<u{width}")
        words[positions] = entries.view(words.dtype)[:, 0]
    return tensor


def pack_int8(weight: Tensor) -> bytes:
    rows = weight.detach().cpu().float().flatten(1)
    scales = rows.abs().amax(1, keepdim=True) / 127
    levels = (rows / scales).nan_to_num_(0).round_().clamp_(-127, 127).to(torch.int8)
    return pack_tensor(scales) + pack_tensor(levels)


def read_int8(reader: Reader, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    scales = read_tensor(reader, (*shape[:1], *[1] * len(shape[1:])), torch.float32)
    return (read_tensor(reader, shape, torch.int8) * scales).to(dtype)
