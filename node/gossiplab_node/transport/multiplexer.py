"""Many links between two workers, carried by one stream each way. Runs on the compute thread.

A stream takes over a millisecond to open, and a small message on it several times as long as one in a bundle.
So all that the nodes send in one turn of the event loop travels as one bundle of their frames and receipts.
A bundle is unpacked as soon as it arrives and each link keeps its own window, so a full one blocks no other.
"""

import asyncio
import struct
from collections.abc import Callable
from functools import partial

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.link import Inbox, Outbox
from gossiplab_node.transport.message import CHUNK, FRAME, Assembler, Message, frames, make_message
from gossiplab_node.transport.streams import Ledger

Link = tuple[int, int]
"""Its sender and its receiver."""

RECORD = struct.Struct("<IIi")
"""A link, and the length of the frame that follows. A negative length is a receipt for that many messages."""
BUNDLE = CHUNK + FRAME
"""No bundle is longer."""


class Multiplexer:
    """One worker's end. `inbox` gives a link's, and raises PeerError if the other worker may not send on it."""

    def __init__(
        self, carry: Callable[[Message], object], inbox: Callable[[Link], Inbox], limit: int
    ) -> None:
        self._carry, self._inbox, self._limit = carry, inbox, limit
        self._outboxes: dict[Link, Outbox] = {}
        self._incoming: dict[Link, tuple[Assembler, Ledger, Inbox]] = {}
        self._bundle = bytearray()

    def outbox(self, link: Link) -> Outbox:
        outbox = self._outboxes[link] = Outbox(partial(self._send, link))
        return outbox

    def _send(self, link: Link, message: Message) -> None:
        for frame in frames(message):
            self._add(RECORD.pack(*link, len(frame)), frame)

    def _add(self, record: bytes, frame: bytes = b"") -> None:
        if not self._bundle:
            asyncio.get_running_loop().call_soon(self._flush)
        self._bundle += record
        self._bundle += frame
        if len(self._bundle) > CHUNK // 2:
            self._flush()

    def _flush(self) -> None:
        if self._bundle:
            self._carry(make_message(0, bytes(self._bundle)))
            self._bundle.clear()

    def unpack(self, bundle: bytes) -> None:
        end = 0
        while end < len(bundle):
            start = end + RECORD.size
            if start > len(bundle):
                raise PeerError("a bundle's record is cut short")
            sender, receiver, length = RECORD.unpack_from(bundle, end)
            end, outbox = start + max(0, length), self._outboxes.get((sender, receiver))
            if end > len(bundle):
                raise PeerError("a bundle's frame is cut short")
            if length >= 0:
                self._receive((sender, receiver), bundle[start:end])
            elif outbox and -length <= outbox.untaken:
                outbox.release(-length)
            else:
                raise PeerError("a peer's receipt does not fit the messages that were sent to it")

    def _receive(self, link: Link, frame: bytes) -> None:
        if link not in self._incoming:
            inbox, ledger = self._inbox(link), Ledger()
            inbox.on_taken = partial(self._taken, link, ledger)
            self._incoming[link] = Assembler(self._limit), ledger, inbox
        assembler, ledger, inbox = self._incoming[link]
        message = assembler.feed(frame)
        if message is not None:
            ledger.arrive(message)
            self._settle(link, ledger)
            inbox.put(message)

    def _taken(self, link: Link, ledger: Ledger, message: Message) -> None:
        ledger.take(message)
        self._settle(link, ledger)

    def _settle(self, link: Link, ledger: Ledger) -> None:
        if ledger.owes_receipt():
            self._add(RECORD.pack(*link, ledger.reported.messages - ledger.taken.messages))
            ledger.reported = ledger.taken
