import contextlib

import numpy as np
import pytest
import torch

from gossiplab_node.compression.sparse import CHUNK, Form, pack_sparse, pack_support, unpack_sparse
from gossiplab_node.config.algorithm import ENCODINGS
from gossiplab_node.errors import PeerError

CPU = torch.device("cpu")


def sparse(size, density, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(size, generator=generator).masked_fill(
        torch.rand(size, generator=generator) >= density, 0
    )


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("size", [0, 1, 9, CHUNK, 2 * CHUNK + 3])
def test_every_bit_survives(encoding, size):
    for density in 0, 0.001, 0.2, 0.5, 0.9, 0.99999, 1:
        vector = sparse(size, density)
        vector[:4] = torch.tensor([-0.0, float("nan"), float("inf"), 1e-45])[:size]
        arrived = unpack_sparse(pack_sparse(vector, encoding), size, CPU, encoding)
        assert torch.equal(arrived.view(torch.int32), vector.view(torch.int32))


def test_the_thesis_forms_cost_a_bit_an_entry_and_four_bytes_a_position():
    vector = sparse(8000, 0.2)
    count = int(vector.count_nonzero())
    assert len(pack_sparse(vector, "bitmask")) == 1000 + 4 * count
    assert len(pack_sparse(vector, "index")) == 2 + 8 * count


@pytest.mark.parametrize("density", [0, 1e-4, 0.01, 0.2, 0.5, 0.8, 0.99, 1])
def test_auto_costs_at_most_a_byte_a_chunk_more_than_the_best_other_form(density):
    sizes = {encoding: len(pack_sparse(sparse(CHUNK, density), encoding)) for encoding in ENCODINGS}
    assert sizes.pop("auto") <= min(sizes.values()) + 1


def test_auto_chooses_for_each_chunk():
    channels = torch.ones(CHUNK).view(64, -1).index_fill(0, torch.arange(0, 64, 2), 0).view(-1)
    chunks = {
        Form.ALL: sparse(CHUNK, 1),
        Form.BITMASK: sparse(CHUNK, 0.5),
        Form.PRESENT: sparse(CHUNK, 0.05),
        Form.ABSENT: sparse(CHUNK, 0.95),
        Form.CHANGES: channels,
    }
    assert [pack_support(chunk.numpy() != 0)[0][0] for chunk in chunks.values()] == list(chunks)
    together = len(pack_sparse(torch.cat(list(chunks.values())), "auto"))
    assert together == sum(len(pack_sparse(chunk, "auto")) for chunk in chunks.values())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_payload_of_the_wrong_length_is_refused(encoding):
    payload = bytes(pack_sparse(sparse(100, 0.1), encoding))
    for wrong in *(payload[:length] for length in range(len(payload))), payload + b"\0":
        with pytest.raises(PeerError):
            unpack_sparse(wrong, 100, CPU, encoding)


@pytest.mark.parametrize("positions", [[3, 3], [5, 2], [0, 100]])
def test_positions_must_rise_and_fit(positions):
    with pytest.raises(PeerError, match="positions"):
        unpack_sparse(b"\2" + np.array(positions, "<u4").tobytes() + bytes(8), 100, CPU, "index")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_damage_gives_a_peer_error_or_a_vector(encoding):
    random, payload = np.random.default_rng(0), pack_sparse(sparse(300, 0.03), encoding)
    for _ in range(500):
        damaged = bytearray(payload)
        damaged[random.integers(16)] = random.integers(256)
        with contextlib.suppress(PeerError):
            assert unpack_sparse(bytes(damaged), 300, CPU, encoding).shape == (300,)
