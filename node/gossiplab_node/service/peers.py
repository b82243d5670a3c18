"""A node's side of its links: it seals, counts and shapes what the algorithm sends."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping

from gossiplab_node.compression import Payload
from gossiplab_node.errors import PeerError
from gossiplab_node.service.tally import Tally
from gossiplab_node.transport.link import Inbox, Outbox
from gossiplab_node.transport.message import seal
from gossiplab_node.transport.shaping import Shaper
from gossiplab_node.transport.switchboard import Route, Switchboard


class LinkedPeers:
    """Implements `Peers`, and keeps the node's account of time."""

    def __init__(
        self,
        node: int,
        switchboard: Switchboard,
        shaper: Shaper,
        virtual: bool,
        tally: Tally,
        on_resume: Callable[[int, int], object],
    ) -> None:
        self._node, self._switchboard, self._shaper = node, switchboard, shaper
        self._virtual, self._tally, self._on_resume = virtual, tally, on_resume
        self._outboxes: dict[int, Outbox] = {}
        self._inboxes: dict[int, Inbox] = {}
        self._round = self._exchanges = 0
        self._receivers: set[int] = set()
        self._lap_start = 0.0
        self._speaks: bool | None = None

    def lap(self) -> float:
        """Seconds since the last call."""
        start, self._lap_start = self._lap_start, time.perf_counter()
        return self._lap_start - start

    async def linger(self, seconds: float) -> None:
        """Time that a straggler's step takes beyond its work."""
        if self._virtual:
            self._tally.compute_seconds += seconds
        else:
            await asyncio.sleep(seconds)

    def begin_round(self, index: int) -> None:
        self._round, self._exchanges, self._speaks = index, 0, None
        self._on_resume(index, 0)

    def end_round(self) -> None:
        self._tally.encode_seconds += self.lap()
        self._tally.rounds += 1
        self._tally.link_rounds += len(self._receivers)
        self._receivers.clear()
        self._tally.silent_rounds += self._speaks is False

    async def exchange(self, send: Mapping[int, Payload], receive: Iterable[int]) -> dict[int, Payload]:
        tally = self._tally
        tally.encode_seconds += self.lap()
        now = tally.seconds if self._virtual else time.monotonic()
        self._receivers.update(send)
        outboxes = [self._send(receiver, payload, now) for receiver, payload in send.items()]

        received, latest = {}, now
        for sender in receive:
            if sender not in self._inboxes:
                self._inboxes[sender] = self._switchboard.inbox(Route(sender, self._node))
            message = await self._inboxes[sender].take()
            if message.round != self._round:
                raise PeerError(
                    f"in round {self._round}, node {self._node} got node {sender}'s message of round "
                    f"{message.round}: a message must be received in the round in which it is sent"
                )
            tally.received[sender] += message.size
            latest = max(latest, message.arrival or 0)
            received[sender] = message.payload
        for outbox in outboxes:
            if outbox.full:
                await outbox.room()

        waited = self.lap()
        tally.wait_seconds += latest - now if self._virtual else waited
        self._exchanges += 1
        self._on_resume(self._round, self._exchanges)
        return received

    def _send(self, receiver: int, payload: Payload, now: float) -> Outbox:
        if receiver not in self._outboxes:
            self._outboxes[receiver] = self._switchboard.outbox(Route(self._node, receiver))
        message = seal(self._round, payload)
        arrival = self._shaper.arrival(receiver, message.size, now, self._round, self._exchanges)
        if self._virtual:
            message.arrival = arrival
        elif arrival > now:
            message.not_before = arrival
        self._outboxes[receiver].send(message)
        self._tally.sent[receiver] += message.size
        self._tally.payload_bytes += len(message.payload)
        self._speaks = self._speaks or len(message.payload) > 0
        return self._outboxes[receiver]
