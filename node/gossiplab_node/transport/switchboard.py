"""All the links of one worker. It hides from a node whether its peer is in the same process."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc

from gossiplab_node.errors import PeerError, WorkerLostError
from gossiplab_node.transport.connections import Connections
from gossiplab_node.transport.link import Inbox, Outbox, direct_link
from gossiplab_node.transport.message import Message
from gossiplab_node.transport.node_pb2 import Receipt
from gossiplab_node.transport.streams import METHOD, SERVICE, Receiving, Sending


class Route(NamedTuple):
    sender: int
    receiver: int
    channel: str = "training"
    """Only the `training` channel is counted and shaped."""


@dataclass(frozen=True)
class Threads:
    """A worker's two event loops. Nodes compute on one, so that the other always answers."""

    compute: asyncio.AbstractEventLoop
    network: asyncio.AbstractEventLoop


def _on(loop: asyncio.AbstractEventLoop, handle: Callable[[Message], object]) -> Callable[[Message], object]:
    """Hands each message to `handle` on that loop's thread."""
    return lambda message: loop.call_soon_threadsafe(handle, message)


class Switchboard:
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
        self._limit = 0
        self._outboxes: dict[Route, Outbox] = {}
        self._inboxes: dict[Route, Inbox] = {}
        self._receiving: dict[Route, Receiving] = {}
        self._carrying: dict[Sending, object] = {}
        self._lock = threading.Lock()

    def open(self, allows: Callable[[Route], bool], limit: int) -> None:
        """From now on the routes that `allows` carry payloads of up to `limit` bytes."""
        self._allows, self._limit = allows, limit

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
            return sum(end.balance for end in self._carrying) + sum(
                e.balance for e in self._receiving.values()
            )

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
        with self._lock:  # the network thread, too, makes inboxes
            if route in self._inboxes:
                return
            if self._worker_of(route.sender) != self._worker:
                inbox = Inbox(lambda message: self._receiving[route].taken(message))
                self._receiving[route] = Receiving(_on(compute, inbox.put), self._limit, network)
                self._inboxes[route] = inbox
            elif self._worker_of(route.receiver) != self._worker:
                sending = Sending(
                    lambda count: compute.call_soon_threadsafe(self._outboxes[route].release, count)
                )
                self._outboxes[route] = Outbox(_on(network, sending.push))
                self._carrying[sending] = asyncio.run_coroutine_threadsafe(
                    self._carry(route, sending), network
                )
            else:
                self._outboxes[route], self._inboxes[route] = direct_link()

    async def _carry(self, route: Route, sending: Sending) -> None:
        peer = self._worker_of(route.receiver)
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
        origin = self._worker_of(route.sender)
        if not (self._allows(route) and self._worker_of(route.receiver) == self._worker != origin):
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"this worker has no link {tuple(route)}")
        await self._connections.admit(context, origin)
        self.inbox(route)
        try:
            await self._receiving[route].serve(context)
        except MemoryError as error:
            self._fail(error)
        except PeerError as error:
            # A sender in the middle of a write may take a refusal for a dropped connection, and try for ever.
            self._fail(PeerError(f"on the link from node {route.sender} to node {route.receiver}, {error}"))
