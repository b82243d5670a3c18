"""Entropy codes for small numbers, and for sorted positions as the gaps between them.

A number is written as its bucket, in unary, and its place in that bucket, in binary. All unary parts come
first and all binary parts after them, so neither end loops over the numbers. One leading byte names the
buckets, which the encoder chooses as the shorter of two kinds:

- Golomb-Rice: all hold 2**order numbers. Within 0.03 bits of the entropy for a random 1% of the positions.
- Doubling, like Elias's gamma code: the first two hold 2**order, and each further one twice the last.
  Far shorter when positions come in clusters, as a model's largest changes do.
"""

import numpy as np

from gossiplab_node.compression.streams import Integers, Reader, pack_fields, pack_flags
from gossiplab_node.errors import PeerError

LIMIT = 2**32
"""Numbers are below this, and there are fewer than half as many of them."""

_DOUBLING = 32  # added to the order in the leading byte
_MOST_UNARY_BITS = 33  # for each number, on average

# The doubling code, by order and by a number's bit length.
_ORDER, _LENGTH = np.ogrid[:32, :33]
_UNARY_BITS = np.maximum(_LENGTH - _ORDER, 0) + 1
_BINARY_BITS = np.maximum(_LENGTH - 1, _ORDER)
_BITS = _UNARY_BITS + _BINARY_BITS
_BASE = np.where(_LENGTH > _ORDER, 1 << _BINARY_BITS, 0)


def pack_numbers(numbers: Integers) -> bytes:
    """Numbers from 0 to below LIMIT. The reader must know how many there are."""
    count = len(numbers)
    if not count:
        return b""
    lengths = np.frexp(numbers)[1].astype(np.int64)
    bits = _BITS.dot(np.bincount(lengths, minlength=33))
    order = int(bits.argmin())
    # Rice's best order for geometric numbers is the bit length of their mean times ln(golden ratio).
    rice_order = min(int(0.481 * (int(np.add.reduce(numbers)) / count + 0.5)).bit_length(), 31)
    buckets = numbers >> rice_order
    if int(np.add.reduce(buckets)) + count * (rice_order + 1) < bits.item(order):
        code, unary, widths = rice_order, buckets + 1, np.full(count, rice_order)
        places = numbers - (buckets << rice_order)
    else:
        code, unary, widths = order + _DOUBLING, _UNARY_BITS[order][lengths], _BINARY_BITS[order][lengths]
        places = numbers - _BASE[order][lengths]
    ends = np.add.accumulate(unary)
    marks = np.zeros(ends.item(-1) + 1, np.bool_)
    marks[ends] = True
    return bytes([code]) + pack_flags(marks[1:]) + pack_fields(places, widths)


def read_numbers(reader: Reader, count: int) -> Integers:
    if not count:
        return np.zeros(0, np.int64)
    doubling, order = divmod(reader.take(1)[0], _DOUBLING)
    if doubling > 1:
        raise PeerError("the payload names an unknown code")
    buckets = _gaps(reader.marks(count, _MOST_UNARY_BITS * count))
    largest = buckets.item(buckets.argmax())
    if (order + largest > 32) if doubling else (largest << order >= LIMIT):
        raise PeerError("the payload holds a number of more than 32 bits")
    if not doubling:
        return (buckets << order) + reader.fields(np.full(count, order))
    return _BASE[order, order:][buckets] + reader.fields(_BINARY_BITS[order, order:][buckets])


def pack_positions(positions: Integers) -> bytes:
    """Strictly increasing positions. The reader must know how many there are."""
    return pack_numbers(_gaps(positions))


def read_positions(reader: Reader, count: int, size: int) -> Integers:
    """`count` strictly increasing positions below `size`."""
    steps = read_numbers(reader, count)
    steps[1:] += 1
    positions = np.add.accumulate(steps)
    if count and positions.item(-1) >= size:
        raise PeerError(f"the payload names position {positions[-1]} of only {size}")
    return positions


def _gaps(positions: Integers) -> Integers:
    """How many places are skipped before each position."""
    gaps = positions.copy()
    gaps[1:] -= positions[:-1] + 1
    return gaps
