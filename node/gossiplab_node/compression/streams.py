"""Writes and reads the pieces of a payload: counts, flags and bit fields.

Everything is little-endian, bits fill a byte from its lowest, and each piece ends on a byte boundary.
A reader holds every length against the bytes that are left before it allocates anything.
"""

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.errors import PeerError

Payload = bytes | memoryview
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def pack_count(count: int) -> bytes:
    """A number below 2³⁵, seven bits to a byte (LEB128)."""
    return bytes([count]) if count < 128 else bytes([count & 127 | 128]) + pack_count(count >> 7)


def pack_flags(flags: Flags) -> bytes:
    return np.packbits(flags, bitorder="little").tobytes()


def pack_fields(values: Integers, widths: Integers) -> bytes:
    """Writes each value in as many bits as its width says, which is at most 32. There must be at least one."""
    ends = np.add.accumulate(widths)
    starts = ends - widths
    length = (ends.item(-1) + 7) >> 3
    # Fields never overlap, so adding them is joining them. A 64-bit sum spills into the next 32-bit word.
    sums = np.zeros(length // 4 + 1, "<i8")
    np.add.at(sums, starts >> 5, values << (starts & 31))
    halves = sums.view("<u4")
    halves[2::2] |= halves[1:-1:2]
    return halves[::2].tobytes()[:length]


class Reader:
    """A cursor over a payload. Whatever does not fit raises PeerError."""

    __slots__ = ("rest",)

    def __init__(self, payload: Payload) -> None:
        self.rest = memoryview(payload)

    def take(self, length: int) -> memoryview:
        rest = self.rest
        if length > len(rest):
            raise PeerError(f"the payload ends early: it needs {length} more bytes and has {len(rest)}")
        self.rest = rest[length:]
        return rest[:length]

    def finish(self) -> None:
        if self.rest:
            raise PeerError(f"the payload has {len(self.rest)} bytes too many")

    def count(self, most: int) -> int:
        count = 0
        for shift in range(0, 35, 7):
            byte = self.take(1)[0]
            count |= (byte & 127) << shift
            if byte < 128:
                break
        if byte >= 128 or count > most:
            raise PeerError(f"the payload gives a count above its limit of {most}")
        return count

    def flags(self, count: int) -> Flags:
        data = np.frombuffer(self.take((count + 7) >> 3), np.uint8)
        return np.unpackbits(data, count=count, bitorder="little").view(np.bool_)

    def marks(self, count: int, most_bits: int) -> Integers:
        """Returns the positions of the next `count` set bits, which must lie within `most_bits`. `count` is not 0."""
        data = np.frombuffer(self.rest[: (most_bits + 7) >> 3], np.uint8)
        if count <= 8 * len(data):
            marks = np.unpackbits(data, bitorder="little").view(np.bool_).nonzero()[0][:count]
            if len(marks) == count:
                self.rest = self.rest[(marks.item(-1) >> 3) + 1 :]
                return marks
        raise PeerError(f"the payload holds fewer than the {count} numbers that it should")

    def fields(self, widths: Integers) -> Integers:
        ends = np.add.accumulate(widths)
        data = self.take((ends.item(-1) + 7) >> 3)
        starts = ends - widths
        # The 64-bit word that starts at each byte: every field lies within one.
        words: Integers = np.ndarray(len(data) + 1, "<i8", bytes(data) + bytes(8), 0, (1,))
        values: Integers = words[starts >> 3] >> (starts & 7) & _MASKS[widths]
        return values


_MASKS = (1 << np.arange(33)) - 1
