"""Splits a message into frames and joins them again, in the format of proto/node.proto. It does no I/O.

A message's `size` is the length of its serialized form, and is the same wherever its two nodes run.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from google.protobuf.message import DecodeError

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.node_pb2 import Envelope

CHUNK = 1 << 20
"""A payload up to this long shares a frame with its envelope."""
FRAME = 4 << 20
"""A longer one follows in frames of up to this length. If one holds it all, neither end copies it."""
_STAMP = Envelope(arrival=0).ByteSize()


@dataclass(slots=True)
class Message:
    round: int
    payload: bytes | memoryview
    size: int
    arrival: float | None = None
    """The time at which it arrives, if the run has a virtual clock."""
    not_before: float = 0
    """The link holds the message back until this time on the sending machine's monotonic clock."""


@lru_cache(maxsize=256)
def _head(round: int, length: int, arrival: float | None = None) -> bytes:
    envelope = Envelope(
        round=round, size=length if length > CHUNK else 0, arrival=arrival
    ).SerializeToString()
    return bytes([len(envelope)]) + envelope


def make_message(round: int, payload: bytes | memoryview) -> Message:
    if not isinstance(payload, bytes):
        payload = memoryview(payload).cast("B") if len(payload) else b""
    return Message(round, payload, len(_head(round, len(payload))) + len(payload))


def frames(message: Message) -> Iterator[bytes]:
    payload = message.payload
    head = _head(message.round, len(payload), message.arrival)
    if len(payload) <= CHUNK:
        yield head + payload
    else:
        yield head
        for start in range(0, len(payload), FRAME):
            yield bytes(payload[start : start + FRAME])  # A slice of a whole `bytes` is not a copy.


class Assembler:
    """Joins one stream's frames into messages whose payloads are at most `limit` bytes long."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial: Message | None = None
        self._buffer = memoryview(b"")
        self._filled = self._length = 0

    def feed(self, frame: bytes) -> Message | None:
        """The message that this frame completes, if any."""
        if self._partial is not None:
            self._partial.size += len(frame)
            return self._fill(self._partial, frame)
        if not frame or len(frame) <= frame[0]:
            raise PeerError("a message's envelope is cut short")
        try:
            envelope = Envelope.FromString(frame[1 : 1 + frame[0]])
        except DecodeError:
            raise PeerError("a message's envelope is malformed") from None
        message = Message(envelope.round, frame[1 + frame[0] :], len(frame))
        length = envelope.size or len(message.payload)
        if length > self._limit:
            raise PeerError(f"a message of {length:,} bytes is over the limit of {self._limit:,}")
        if envelope.HasField("arrival"):
            if not math.isfinite(envelope.arrival):
                raise PeerError("a message's time of arrival is not finite")
            message.arrival = envelope.arrival
            message.size -= _STAMP
        if not envelope.size:
            return message
        self._filled, self._length = 0, envelope.size
        return self._fill(message, message.payload)

    def _fill(self, message: Message, chunk: bytes | memoryview) -> Message | None:
        start, self._filled = self._filled, self._filled + len(chunk)
        if self._filled > self._length:
            raise PeerError("a message is longer than its envelope says")
        if len(chunk) == self._length:
            message.payload = chunk
        elif chunk:
            if not start:
                message.payload = self._buffer = np.empty(self._length, np.uint8).data
            self._buffer[start : self._filled] = chunk
        if self._filled < self._length:
            self._partial = message
            return None
        self._buffer, self._partial = memoryview(b""), None
        return message
