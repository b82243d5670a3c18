"""Writes a safetensors file from the tensors' own memory, one block at a time.

The library's `save` holds two copies of all tensors. Its `save_file` refuses tensors that share memory, needs all
of them on the host at once, and does not report a full disk as an OSError.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from gossiplab_node.files import write_atomically

_BLOCK = 1 << 19


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> int:
    """Writes the file atomically and durably, and returns its CRC-32."""
    checksum = 0

    def summed() -> Iterator[bytes]:
        nonlocal checksum
        for block in _blocks(tensors, metadata):
            checksum = zlib.crc32(block, checksum)
            yield block

    write_atomically(path, summed(), durable=True)
    return checksum


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum


def octets(tensor: Tensor) -> NDArray[np.uint8]:
    """The entries' bytes, row by row. They are the tensor's own memory where it already lies so on the host."""
    content = tensor.detach().cpu().contiguous()
    return content.as_strided([content.numel()], [1]).view(torch.uint8).numpy()


def _blocks(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None) -> Iterator[bytes]:
    # The library orders the tensors and names their types, in the header of a file of empty ones.
    empty = {name: torch.empty(0, dtype=tensor.dtype) for name, tensor in tensors.items()}
    header = json.loads(safetensors.torch.save(empty, metadata)[8:])
    names, end = [name for name in header if name in tensors], 0
    for name in names:
        start, end = end, end + tensors[name].nbytes
        header[name].update(shape=tensors[name].shape, data_offsets=(start, end))
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    for name in names:
        content = octets(tensors[name])
        for start in range(0, len(content), _BLOCK):
            yield content[start : start + _BLOCK].tobytes()
