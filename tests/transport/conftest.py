import asyncio
import socket
import socketserver
import threading
from contextlib import asynccontextmanager, suppress

import pytest
from grpc_health.v1 import health, health_pb2_grpc

from gossiplab.runtimes.certificates import write_certificates
from gossiplab_node.coordinator.orders import OrderClient, OrderService
from gossiplab_node.transport.connections import Connections
from gossiplab_node.transport.node_pb2 import Reply
from gossiplab_node.transport.router import Router, Threads


class Proxy:
    """Stands in front of one worker, on loopback or a Unix socket, and drops connections when told to."""

    def __init__(self, target):
        self.budgets = iter(())
        """For each new connection, the bytes that may reach the worker before it is cut."""
        self.cuts = self.connections = 0
        self.open = True
        self._sockets = []
        if target.startswith("unix:"):
            self._target, self.address = target[5:], f"{target}-proxy"
            self._server = socketserver.ThreadingUnixStreamServer(self.address[5:], self._join)
        else:
            self._target = "127.0.0.1", int(target.rpartition(":")[2])
            self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._join)
            self.address = f"127.0.0.1:{self._server.server_address[1]}"
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def _join(self, client, *_):
        with suppress(OSError), socket.socket(client.family) as worker:
            worker.connect(self._target)
            if client.family == socket.AF_INET:
                for end in (client, worker):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.append(client)
            self.connections += 1
            if self.open:
                back = threading.Thread(target=self._pump, args=[worker, client, 1 << 60], daemon=True)
                back.start()
                self._pump(client, worker, next(self.budgets, 1 << 60))
                back.join()

    def _pump(self, source, sink, budget):
        with suppress(OSError):
            while budget and (data := source.recv(min(budget, 1 << 18))):
                sink.sendall(data)
                budget -= len(data)
        self.cuts += budget == 0
        _hang_up(source, sink)

    def cut(self):
        _hang_up(*self._sockets)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self.cut()


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxy():
    """proxy(address) starts one."""
    started = []
    yield lambda target: started.append(Proxy(target)) or started[-1]
    for each in started:
        each.close()


class Stand:
    """A worker's transport and orders, with no training behind them. It hosts the node of its own number."""

    def __init__(self, index, addresses, certificates, patience, limit):
        loop = asyncio.get_running_loop()
        self.connections = Connections(index, addresses, certificates)
        self.failure = loop.create_future()
        self.links = Router(
            index, lambda node: node, self.connections, Threads(loop, loop), patience, self._fail
        )
        self.links.open(lambda route: abs(route.sender - route.receiver) == 1, limit)  # a path
        self.performed, self.begun, self.may_answer = [], asyncio.Event(), asyncio.Event()
        self.may_answer.set()
        self.orders = OrderClient(self.perform, self.connections, len(addresses))
        self.server = self.connections.server()
        self.server.add_generic_rpc_handlers(
            [OrderService(self.perform, self.connections).handler(), self.links.handler()]
        )
        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), self.server)

    def _fail(self, error):
        if not self.failure.done():
            self.failure.set_result(error)

    async def perform(self, name, order):
        self.performed.append((name, order.step))
        self.begun.set()
        await self.may_answer.wait()
        return Reply(clock=len(self.performed))


@pytest.fixture
def stands(tmp_path, proxy):
    """`async with stands(n) as workers`: real servers under mutual TLS. With `proxied`, each has a `proxy`."""

    @asynccontextmanager
    async def stands(count, *, proxied=False, patience=60, limit=1 << 30):
        write_certificates(tmp_path, count)
        held = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        own = [f"127.0.0.1:{each.getsockname()[1]}" for each in held]
        proxies = [proxy(address) if proxied else None for address in own]
        seen = [each.address for each in proxies] if proxied else own
        workers = []
        for index in range(count):
            held[index].close()
            worker = Stand(index, [*seen[:index], own[index], *seen[index + 1 :]], tmp_path, patience, limit)
            worker.address, worker.proxy = own[index], proxies[index]
            await worker.server.start()
            workers.append(worker)
        try:
            async with asyncio.timeout(200):
                yield workers
        finally:
            for worker in workers:
                await worker.connections.close()
            for worker in workers:
                await worker.server.stop(None)

    return stands
