"""All the links of one worker. It hides from a node whether its peer is in the same process."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import grpc

from gossiplab_node.errors import PeerError, WorkerLostError
from gossiplab_node.transport.connections import Connections
from gossiplab_node.transport.link import Inbox, Outbox, direct_link
from gossiplab_node.transport.message import Message
from gossiplab_node.transport.multiplexer import BUNDLE, Link, Multiplexer
from gossiplab_node.transport.node_pb2 import Receipt
from gossiplab_node.transport.streams import METHOD, SERVICE, Receiving, Sending

OWN_STREAMS = 4
"""So many links to one worker get a stream each. Any further ones share a multiplexer."""
MULTIPLEXER = "multiplexer"
"""The channel of a multiplexer's stream. Its route names two workers, not two nodes."""


class Route(NamedTuple):
    sender: int
    receiver: int
    channel: str = "training"
    """Only the `training` channel is counted and shaped."""

    def __str__(self) -> str:
        kind, end = ("multiplexer", "worker") if self.channel == MULTIPLEXER else ("link", "node")
        return f"the {kind} from {end} {self.sender} to {end} {self.receiver}"


@dataclass(frozen=True)
class Threads:
    """A worker's two event loops. Nodes compute on one, so that the other always answers."""

    compute: asyncio.AbstractEventLoop
    network: asyncio.AbstractEventLoop


def _on(loop: asyncio.AbstractEventLoop, handle: Callable[[Any], object]) -> Callable[[Any], object]:
    """Returns a function that any thread may call, and that hands its argument to `handle` on the loop's thread."""
    return lambda argument: loop.call_soon_threadsafe(handle, argument)


class Router:
    """Links are made when they are first used."""

    def __init__(
        self,
        worker: int,
        worker_of: Callable[[int], int],
        connections: Connections,
        threads: Threads,
        patience: float,
        fail: Callable[[BaseException], object],
    ) -> None:
        self._worker, self._worker_of, self._connections = worker, worker_of, connections
        self._threads, self._patience, self._fail = threads, patience, fail
        self._allows: Callable[[Route], bool] = lambda _: False
        self._limit, self._multiplexed = 0, range(0)
        self._multiplexers: dict[int, Multiplexer] = {}
        self._streams: Counter[int] = Counter()
        self._outboxes: dict[Route, Outbox] = {}
        self._inboxes: dict[Route, Inbox] = {}
        self._receiving: dict[Route, Receiving] = {}
        self._carrying: dict[Sending, object] = {}
        self._lock = threading.Lock()

    def open(self, allows: Callable[[Route], bool], limit: int, multiplexed: range = range(0)) -> None:
        """Opens the routes for which `allows` is true to payloads of up to `limit` bytes.

        Training links with the workers in `multiplexed` may share a multiplexer. It cannot delay a message, so
        links that are shaped in real time must not use it.
        """
        self._allows, self._limit, self._multiplexed = allows, limit, multiplexed

    def outbox(self, route: Route) -> Outbox:
        if route not in self._outboxes:
            self._connect(route)
        return self._outboxes[route]

    def inbox(self, route: Route) -> Inbox:
        if route not in self._inboxes:
            self._connect(route)
        return self._inboxes[route]

    def balance(self) -> int:
        """Summed over all workers, it is 0 when no message or receipt is under way. Any thread may ask."""
        with self._lock:
            ends: list[Sending | Receiving] = [*self._carrying, *self._receiving.values()]
            return sum(end.balance for end in ends)

    def waits(self) -> list[str]:
        """What the nodes are waiting for. Any thread may ask."""
        with self._lock:
            empty = [route for route, inbox in self._inboxes.items() if inbox.awaited]
            full = [route for route, outbox in self._outboxes.items() if outbox.awaited]
        return [f"node {route.receiver} waits to hear from node {route.sender}" for route in empty] + [
            f"node {route.sender} waits for node {route.receiver} to receive" for route in full
        ]

    def handler(self) -> Any:
        link = grpc.stream_stream_rpc_method_handler(
            self._serve, response_serializer=Receipt.SerializeToString
        )
        return grpc.method_handlers_generic_handler(SERVICE, {METHOD: link})

    def _connect(self, route: Route) -> None:
        if not self._allows(route):
            raise PeerError(f"the topology has no link from node {route.sender} to node {route.receiver}")
        compute, network = self._threads.compute, self._threads.network
        peer = self._worker_of(route.receiver)
        may_share = peer in self._multiplexed and route.channel == "training"
        with self._lock:  # the network thread, too, makes inboxes
            if route in self._inboxes:
                return
            if self._worker_of(route.sender) != self._worker:
                inbox = Inbox(lambda message: self._receiving[route].taken(message))
                self._receiving[route] = Receiving(_on(compute, inbox.put), self._limit, network)
                self._inboxes[route] = inbox
            elif peer == self._worker:
                self._outboxes[route], self._inboxes[route] = direct_link()
            elif may_share and self._streams[peer] >= OWN_STREAMS:
                self._outboxes[route] = self._multiplexer(peer).outbox(route[:2])
            else:
                self._streams[peer] += 1
                release = _on(compute, lambda count: self._outboxes[route].release(count))
                self._outboxes[route] = Outbox(self._stream(route, peer, release))

    def _stream(
        self, route: Route, peer: int, release: Callable[[int], object]
    ) -> Callable[[Message], object]:
        """Opens a stream, and returns what sends on it."""
        sending, network = Sending(release), self._threads.network
        self._carrying[sending] = asyncio.run_coroutine_threadsafe(self._carry(route, peer, sending), network)
        return _on(network, sending.push)

    def _multiplexer(self, peer: int) -> Multiplexer:
        def inbox(link: Link) -> Inbox:
            if tuple(map(self._worker_of, link)) != (peer, self._worker):
                raise PeerError(f"it has no link from node {link[0]} to node {link[1]}")
            return self.inbox(Route(*link))

        if peer not in self._multiplexers:
            carry = self._stream(Route(self._worker, peer, MULTIPLEXER), peer, lambda _: None)
            self._multiplexers[peer] = Multiplexer(carry, inbox, self._limit)
        return self._multiplexers[peer]

    def _unpack(self, route: Route, bundle: Message) -> None:
        try:
            with self._lock:
                multiplexer = self._multiplexer(route.sender)
            multiplexer.unpack(bytes(bundle.payload))
        except PeerError as error:
            self._fail(PeerError(f"on {route}, {error}"))
        except Exception as error:  # the event loop would only log it
            self._fail(error)
        self._receiving[route].taken(bundle)

    async def _carry(self, route: Route, peer: int, sending: Sending) -> None:
        metadata = tuple((key, str(value)) for key, value in route._asdict().items())
        try:
            await sending.run(self._connections.channel(peer, "links"), metadata, self._patience)
            raise WorkerLostError(peer, f"cannot be reached from worker {self._worker}")
        except Exception as error:
            self._fail(error)

    async def _serve(self, _: Any, context: Any) -> None:
        try:
            metadata = dict(context.invocation_metadata())
            route = Route(int(metadata["sender"]), int(metadata["receiver"]), metadata["channel"])
        except (KeyError, ValueError):
            await context.abort(
                grpc.StatusCode.INVALID_ARGUMENT, "a link needs a sender, receiver and channel"
            )
        if route.channel == MULTIPLEXER:
            origin, destination, allowed = route.sender, route.receiver, route.sender in self._multiplexed
        else:
            origin, destination, allowed = *map(self._worker_of, route[:2]), self._allows(route)
        if not (allowed and destination == self._worker != origin):
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"this worker has no link {tuple(route)}")
        await self._connections.admit(context, origin)
        if route.channel != MULTIPLEXER:
            self.inbox(route)
        elif route not in self._receiving:
            unpack = _on(self._threads.compute, partial(self._unpack, route))
            with self._lock:
                self._receiving[route] = Receiving(unpack, BUNDLE, self._threads.network)
        try:
            await self._receiving[route].serve(context)
        except MemoryError as error:
            self._fail(error)
        except PeerError as error:
            # A sender in the middle of a write may take a refusal for a dropped connection, and try for ever.
            self._fail(PeerError(f"on {route}, {error}"))
