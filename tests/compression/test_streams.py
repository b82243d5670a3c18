import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gossiplab_node.compression.streams import Reader, pack_count, pack_fields
from gossiplab_node.errors import PeerError

fields = st.integers(0, 32).flatmap(lambda width: st.tuples(st.integers(0, 2**width - 1), st.just(width)))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(fields, min_size=1))
def test_fields_are_the_bits_of_one_long_number(pairs):
    number = bits = 0
    for value, width in pairs:
        number |= value << bits
        bits += width
    values, widths = np.array(pairs).T
    payload = pack_fields(values, widths)
    assert payload == number.to_bytes((bits + 7) // 8, "little")
    assert Reader(payload).fields(widths).tolist() == values.tolist()


@pytest.mark.parametrize(("count", "length"), [(0, 1), (127, 1), (128, 2), (2**14, 3), (2**35 - 1, 5)])
def test_counts(count, length):
    payload = pack_count(count)
    assert len(payload) == length
    assert Reader(payload).count(most=count) == count
    with pytest.raises(PeerError, match="above its limit"):
        Reader(payload).count(most=count - 1)


def test_a_count_that_never_ends():
    with pytest.raises(PeerError, match="above its limit"):
        Reader(b"\x80" * 100).count(most=10)
