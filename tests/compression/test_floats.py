import gc

import numpy as np
import pytest
import torch

from gossiplab_node.compression import pack_floats, unpack_floats
from gossiplab_node.errors import PeerError

CPU = torch.device("cpu")


@pytest.mark.parametrize("count", [0, 5, 2**20 + 1])
@pytest.mark.parametrize("stride", [1, 2])
def test_round_trip_through_an_immutable_copy(count, stride):
    vector = torch.arange(float(count * stride))[::stride]
    expected, payload = vector.clone(), pack_floats(vector)
    vector.fill_(-1)
    assert memoryview(payload).readonly
    assert torch.equal(unpack_floats(payload, count, CPU), expected)


def test_unpacking_shares_the_payload_and_keeps_it_alive():
    payload = pack_floats(torch.ones(100_000))
    values = unpack_floats(payload, 100_000, CPU)
    assert values.data_ptr() == np.frombuffer(payload, np.uint8).ctypes.data
    del payload
    gc.collect()
    assert pack_floats(torch.zeros(100_000)) != pack_floats(values)
    assert values.sum() == 100_000


def test_an_unaligned_payload():
    values = unpack_floats(memoryview(b"x" + pack_floats(torch.ones(3)))[1:], 3, CPU)
    assert values.data_ptr() % 4 == 0
    assert values.tolist() == [1, 1, 1]


@pytest.mark.parametrize("length", [0, 11, 16])
def test_a_wrong_length_is_refused(length):
    with pytest.raises(PeerError, match="take 12 bytes"):
        unpack_floats(bytes(length), 3, CPU)


@pytest.mark.filterwarnings("error")
def test_torch_does_not_warn():
    before = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        assert unpack_floats(bytes(8), 2, CPU).tolist() == [0, 0]
    finally:
        torch.set_warn_always(before)
