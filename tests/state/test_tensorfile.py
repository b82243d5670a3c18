import tracemalloc
import zlib

import pytest
import safetensors.torch
import torch

from gossiplab_node.state.tensorfile import checksum_of, write_tensors


@pytest.mark.parametrize("metadata", [None, {"structure": '{"größe": "a\\nb"}'}])
def test_the_file_is_the_librarys_byte_for_byte(tmp_path, metadata):
    flat = torch.randn(300_000)
    tensors = {
        "view": flat[10:].view(2, -1),
        "tied": flat[10:],
        "strided": flat[:12].view(3, 4).T,
        "one of many": flat[:12].view(3, 4)[:1, 0],
        "count": torch.tensor(7),
        "empty": torch.zeros(0, 3),
        "größe": torch.nn.Parameter(torch.randn(3).bfloat16()),
        "mask": torch.tensor([True, False, True]),
    }
    checksum = write_tensors(path := tmp_path / "file", tensors, metadata)
    copies = {name: t.detach().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()}
    assert path.read_bytes() == safetensors.torch.save(copies, metadata)
    assert checksum == checksum_of(path) == zlib.crc32(path.read_bytes())


def test_neither_writing_nor_checking_holds_the_file_in_memory(tmp_path):
    tensor = torch.ones(4_000_000)
    tracemalloc.start()
    write_tensors(tmp_path / "file", {"weight": tensor})
    checksum_of(tmp_path / "file")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor.nbytes / 4
