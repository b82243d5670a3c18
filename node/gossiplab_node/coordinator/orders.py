"""Both ends of the `Node` service: a worker that takes orders, and worker 0 that gives them."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.connections import REFUSALS, Connections
from gossiplab_node.transport.node_pb2 import DESCRIPTOR, Order, Reply

SERVICE = DESCRIPTOR.services_by_name["Node"]

Perform = Callable[[str, Order], Awaitable[Reply]]
"""Carries out the order of that name, in lower case."""


class OrderService:
    def __init__(self, perform: Perform, connections: Connections) -> None:
        self._perform, self._connections = perform, connections
        self._last: tuple[int, asyncio.Future[Reply]] | None = None

    def handler(self) -> Any:
        methods = {
            method.name: grpc.unary_unary_rpc_method_handler(
                partial(self._serve, method.name.lower()), Order.FromString, Reply.SerializeToString
            )
            for method in SERVICE.methods
        }
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    async def _serve(self, name: str, order: Order, context: Any) -> Reply:
        await self._connections.admit(context, worker=0)
        if self._last is None or order.sequence > self._last[0]:
            self._last = order.sequence, asyncio.ensure_future(self._perform(name, order))
        return await asyncio.shield(self._last[1])


class OrderClient:
    """Gives an order to all workers, and waits for all. `worker.liveness` notices one that has died."""

    def __init__(self, perform: Perform, connections: Connections, workers: int) -> None:
        self._perform, self._connections, self._workers = perform, connections, workers
        self._sequence = 0

    async def __call__(self, name: str, **fields: Any) -> list[Reply]:
        self._sequence += 1
        order = Order(sequence=self._sequence, **fields)
        others = (self._call(worker, name, order) for worker in range(1, self._workers))
        return list(await asyncio.gather(self._perform(name, order), *others))

    async def _call(self, worker: int, name: str, order: Order) -> Reply:
        method = self._connections.channel(worker, "control").unary_unary(
            f"/{SERVICE.full_name}/{name.capitalize()}", Order.SerializeToString, Reply.FromString
        )
        while True:
            try:
                reply: Reply = await method(order, wait_for_ready=True)
                return reply
            except grpc.aio.AioRpcError as error:
                if error.code() in REFUSALS:
                    raise PeerError(f"worker {worker} refused to {name}: {error.details()}") from None
                await asyncio.sleep(0.01)
