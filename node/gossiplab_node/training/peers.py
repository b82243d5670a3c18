"""A node's side of its links: it seals, counts and shapes what the algorithm sends."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping

from gossiplab_node.compression import Payload
from gossiplab_node.errors import PeerError
from gossiplab_node.training.counters import Counters
from gossiplab_node.transport.link import Inbox, Outbox
from gossiplab_node.transport.message import make_message
from gossiplab_node.transport.router import Route, Router
from gossiplab_node.transport.shaping import Shaper


class LinkedPeers:
    """Implements `Peers`, and keeps the node's account of time."""

    def __init__(
        self,
        node: int,
        router: Router,
        shaper: Shaper,
        virtual: bool,
        counters: Counters,
        on_resume: Callable[[int, int], object],
    ) -> None:
        self._node, self._router, self._shaper = node, router, shaper
        self._virtual, self._counters, self._on_resume = virtual, counters, on_resume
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
            self._counters.compute_seconds += seconds
        else:
            await asyncio.sleep(seconds)

    def begin_round(self, index: int) -> None:
        self._round, self._exchanges, self._speaks = index, 0, None
        self._on_resume(index, 0)

    def end_round(self) -> None:
        self._counters.encode_seconds += self.lap()
        self._counters.rounds += 1
        self._counters.link_rounds += len(self._receivers)
        self._receivers.clear()
        self._counters.silent_rounds += self._speaks is False

    async def exchange(self, send: Mapping[int, Payload], receive: Iterable[int]) -> dict[int, Payload]:
        counters = self._counters
        counters.encode_seconds += self.lap()
        now = counters.seconds if self._virtual else time.monotonic()
        self._receivers.update(send)
        outboxes = [self._send(receiver, payload, now) for receiver, payload in send.items()]

        received, latest = {}, now
        for sender in receive:
            if sender not in self._inboxes:
                self._inboxes[sender] = self._router.inbox(Route(sender, self._node))
            message = await self._inboxes[sender].take()
            if message.round != self._round:
                raise PeerError(
                    f"in round {self._round}, node {self._node} got node {sender}'s message of round "
                    f"{message.round}: a message must be received in the round in which it is sent"
                )
            counters.received[sender] += message.size
            latest = max(latest, message.arrival or 0)
            received[sender] = message.payload
        for outbox in outboxes:
            if outbox.full:
                await outbox.room()

        waited = self.lap()
        counters.wait_seconds += latest - now if self._virtual else waited
        self._exchanges += 1
        self._on_resume(self._round, self._exchanges)
        return received

    def _send(self, receiver: int, payload: Payload, now: float) -> Outbox:
        if receiver not in self._outboxes:
            self._outboxes[receiver] = self._router.outbox(Route(self._node, receiver))
        message = make_message(self._round, payload)
        arrival = self._shaper.arrival(receiver, message.size, now, self._round, self._exchanges)
        if self._virtual:
            message.arrival = arrival
        elif arrival > now:
            message.not_before = arrival
        self._outboxes[receiver].send(message)
        self._counters.sent[receiver] += message.size
        self._counters.payload_bytes += len(message.payload)
        self._speaks = self._speaks or len(message.payload) > 0
        return self._outboxes[receiver]
