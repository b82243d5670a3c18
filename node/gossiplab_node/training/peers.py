"""A node's side of its links: it wraps, counts and shapes what the algorithm sends."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Self

from gossiplab_node.algorithms import Setting
from gossiplab_node.compression import Payload
from gossiplab_node.config.link import LinkConfig
from gossiplab_node.errors import PeerError
from gossiplab_node.training.clock import Clock, VirtualClock
from gossiplab_node.training.counters import Counters
from gossiplab_node.transport.link import Inbox, Outbox
from gossiplab_node.transport.message import make_message
from gossiplab_node.transport.router import Route, Router
from gossiplab_node.transport.shaping import Shaper


class LinkedPeers:
    """Implements `Peers`. `on_resume(round, exchanges)` is called whenever the algorithm gets the thread back."""

    def __init__(
        self, node: int, router: Router, shaper: Shaper, clock: Clock, on_resume: Callable[[int, int], object]
    ) -> None:
        self._node, self._router, self._shaper = node, router, shaper
        self._clock, self.counters, self._on_resume = clock, clock.counters, on_resume
        self._outboxes: dict[int, Outbox] = {}
        self._inboxes: dict[int, Inbox] = {}
        self._round = self._exchanges = 0
        self._receivers: set[int] = set()
        self._speaks: bool | None = None

    @classmethod
    def apart(cls, node: int, router: Router, setting: Setting, reseed: Callable[..., object]) -> Self:
        """Peers for traffic that is no part of the training. It has counters of its own, and no link is slowed."""
        shaper = Shaper(node, setting.graph, LinkConfig(), setting.seed)
        return cls(node, router, shaper, VirtualClock(Counters()), partial(reseed, "round apart", node))

    def begin_round(self, index: int) -> None:
        self._round, self._exchanges, self._speaks = index, 0, None
        self._on_resume(index, 0)

    def end_round(self) -> None:
        self._clock.count_encoding()
        self.counters.rounds += 1
        self.counters.link_rounds += len(self._receivers)
        self._receivers.clear()
        self.counters.silent_rounds += self._speaks is False

    async def exchange(self, send: Mapping[int, Payload], receive: Iterable[int]) -> dict[int, Payload]:
        self._clock.count_encoding()
        now = self._clock.now()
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
            self.counters.received[sender] += message.size
            latest = max(latest, message.arrival or 0)
            received[sender] = message.payload
        for outbox in outboxes:
            if outbox.full:
                await outbox.room()

        self._clock.count_wait(latest - now)
        self._exchanges += 1
        self._on_resume(self._round, self._exchanges)
        return received

    def _send(self, receiver: int, payload: Payload, now: float) -> Outbox:
        if receiver not in self._outboxes:
            self._outboxes[receiver] = self._router.outbox(Route(self._node, receiver))
        message = make_message(self._round, payload)
        arrival = self._shaper.arrival(receiver, message.size, now, self._round, self._exchanges)
        self._clock.schedule(message, arrival)
        self._outboxes[receiver].send(message)
        self.counters.sent[receiver] += message.size
        self.counters.payload_bytes += len(message.payload)
        self._speaks = self._speaks or len(message.payload) > 0
        return self._outboxes[receiver]
