import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gossiplab_node.compression.positions import (
    LIMIT,
    pack_numbers,
    pack_positions,
    read_numbers,
    read_positions,
)
from gossiplab_node.compression.streams import Reader
from gossiplab_node.errors import PeerError

seeded = settings(derandomize=True, database=None, deadline=None)


@seeded
@given(st.integers(0, 32).flatmap(lambda bits: st.lists(st.integers(0, 2**bits - 1))), st.binary(max_size=4))
def test_numbers_round_trip_and_end_where_they_should(numbers, tail):
    reader = Reader(pack_numbers(np.array(numbers, np.int64)) + tail)
    assert read_numbers(reader, len(numbers)).tolist() == numbers
    assert reader.rest == tail


@pytest.mark.parametrize("numbers", [[LIMIT - 1], [0] * 500 + [LIMIT - 1], [LIMIT - 1] * 9, [0] * 9])
def test_extreme_numbers(numbers):
    assert read_numbers(Reader(pack_numbers(np.array(numbers))), len(numbers)).tolist() == numbers


@seeded
@given(st.sets(st.integers(0, 200) | st.integers(0, LIMIT - 1), min_size=1).map(sorted))
def test_positions_round_trip_and_must_fit(positions):
    payload = pack_positions(np.array(positions))
    assert read_positions(Reader(payload), len(positions), positions[-1] + 1).tolist() == positions
    with pytest.raises(PeerError, match="names position"):
        read_positions(Reader(payload), len(positions), positions[-1])


@pytest.mark.parametrize("share", [0.001, 0.01, 0.03, 0.1, 0.3, 0.5])
def test_random_positions_cost_little_more_than_their_entropy(share):
    positions = np.flatnonzero(np.random.default_rng(0).random(round(20_000 / share)) < share)
    entropy = -math.log2(share) - (1 - share) / share * math.log2(1 - share)
    assert 8 * len(pack_positions(positions)) / len(positions) < entropy + 0.15


def test_clusters_cost_less():
    positions = (np.arange(0, 200_000, 2000)[:, None] + np.arange(20)).ravel()
    assert 8 * len(pack_positions(positions)) / len(positions) < 2.2


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (bytes([64, 1]), "unknown code"),
        (bytes([0, 0, 0]), "fewer than"),
        (bytes([0, *[0] * 100, 1]), "fewer than"),
        (bytes([31, 0b100, 0, 0, 0, 0]), "more than 32 bits"),
        (bytes([63, 0b100, 0, 0, 0, 0]), "more than 32 bits"),
        (bytes([9, 1, 0]), "ends early"),
    ],
)
def test_malformed_numbers(payload, message):
    with pytest.raises(PeerError, match=message):
        read_numbers(Reader(payload), 1)
