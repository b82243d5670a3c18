"""A worker process: one gRPC server, and the threads behind it.

The main thread computes: all nodes take turns on it. The network thread serves gRPC and, in worker 0, coordinates.
A third writes the heartbeat. The first failure on any of them ends the process, with a `Failure` that says why.
"""

import asyncio
import faulthandler
import logging
import os
import selectors
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.status import Failure, Idle, Status
from gossiplab_node.contract.usercode import Code
from gossiplab_node.coordinator.coordinator import Coordinator
from gossiplab_node.coordinator.orders import OrderClient, OrderService
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import Sources, loading_from
from gossiplab_node.sync.uploader import Uploader
from gossiplab_node.transport.connections import Connections
from gossiplab_node.transport.node_pb2 import Order, Reply
from gossiplab_node.transport.router import Router, Threads
from gossiplab_node.worker import probe
from gossiplab_node.worker.heartbeat import beat_until_abandoned
from gossiplab_node.worker.host import Host
from gossiplab_node.worker.liveness import watch_peers

log = logging.getLogger(__name__)


class _Selector(selectors.SelectSelector):
    """select() times out to the microsecond, where epoll rounds up to milliseconds. Shaped links need that."""

    wakings = 0
    is_idle = False
    """Whether the loop has nothing to do, now or later, unless another thread gives it something."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.is_idle = timeout is None
        ready = super().select(timeout)
        self.wakings, self.is_idle = self.wakings + 1, False
        return ready


class Worker:
    def __init__(self, plan: Plan, index: int) -> None:
        self._plan, self._index = plan, index
        self._dismissed = asyncio.Event()
        self._failing = threading.Lock()
        self._selector, self._order = _Selector(), 0
        self._uploader = Uploader(plan, index) if plan.store else None

    def run(self) -> NoReturn:
        self._guarded(self._compute)

    def _compute(self) -> None:
        plan, index = self._plan, self._index
        code = Code.open(RunFolder(plan.folder).code, plan.experiment, records=True)
        self._threads = Threads(*map(asyncio.SelectorEventLoop, (self._selector, _Selector())))
        addresses = [*plan.addresses]
        addresses[index] = plan.listen or addresses[index]
        self._connections = Connections(index, addresses, plan.certificates)
        self._links = Router(
            index, plan.worker_of, self._connections, self._threads, 2 * plan.patience, self._fail
        )
        self._host = Host(plan, index, self._links)
        for work in (self._beat, lambda: self._threads.network.run_until_complete(self._serve())):
            threading.Thread(target=self._guarded, args=[work], daemon=True).start()
        with loading_from(code or Sources()):
            self._threads.compute.run_forever()

    def _beat(self) -> None:
        beat_until_abandoned(self._plan, self._index, self._host, self._idle)
        log.error("the orchestrator is gone")
        _exit(Status.ABANDONED)

    def _idle(self) -> Idle | None:
        if not self._selector.is_idle:
            return None
        balance, waits = self._links.balance(), self._links.waits()[:3]
        return Idle(order=self._order, wakings=self._selector.wakings, balance=balance, waits=waits)

    async def _serve(self) -> None:
        server = self._connections.server()
        server.add_generic_rpc_handlers(
            [OrderService(self._perform, self._connections).handler(), self._links.handler()]
        )
        servers = [server]
        if self._plan.certificates is not None:  # a container's health check holds no certificate
            servers.append(grpc.aio.server())
            servers[1].add_insecure_port(probe.ADDRESS)
        for each in servers:
            health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), each)
            await each.start()

        # The second order is given only when all workers have answered the first.
        watch = asyncio.create_task(
            watch_peers(self._plan, self._index, self._connections, lambda: self._order > 1)
        )
        orders = OrderClient(self._perform, self._connections, self._plan.workers)
        work = asyncio.create_task(
            self._dismissed.wait() if self._index else Coordinator(self._plan, orders, self._uploader).run()
        )
        for done in (await asyncio.wait([watch, work], return_when=asyncio.FIRST_COMPLETED))[0]:
            done.result()
        watch.cancel()
        if self._index == 0:
            with suppress(TimeoutError):  # the results are safe, whatever becomes of a worker now
                await asyncio.wait_for(orders("leave"), self._plan.patience)
            await self._connections.close()
        else:  # worker 0 hangs up once it has our answer
            await server.stop(grace=self._plan.patience)

    async def _perform(self, name: str, order: Order) -> Reply:
        if name == "leave":
            self._dismissed.set()
            return Reply()
        try:
            self._order = order.sequence
            self._host.note(order)
            work = asyncio.run_coroutine_threadsafe(getattr(self._host, name)(order), self._threads.compute)
            reply: Reply = await asyncio.wrap_future(work)
            if self._uploader and self._index and name != "train":  # worker 0 uploads as the coordinator
                await asyncio.to_thread(self._uploader.upload)
                if name == "checkpoint":
                    await asyncio.to_thread(self._uploader.clear_checkpoints)
        except Exception as error:
            self._fail(error)
        return reply

    def _guarded(self, work: Callable[[], object]) -> NoReturn:
        try:
            work()
        except BaseException as error:
            self._fail(error)
        _exit(Status.FINISHED)

    def _fail(self, error: BaseException) -> NoReturn:
        self._failing.acquire()
        failure = Failure.of(error, self._index)
        log.error("%s", error, exc_info=error if failure.unexpected else None)
        with suppress(OSError):
            write_atomically(RunFolder(self._plan.folder).failure(self._index), failure.model_dump_json())
        _exit(failure.status)


def _exit(status: Status) -> NoReturn:
    """Ends the process at once, since the compute thread may be in the middle of a long step."""
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)


def main(plan_file: Path, index: int) -> NoReturn:
    plan = Plan.model_validate_json(plan_file.read_bytes())
    path = RunFolder(plan.folder).log(index)
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:  # all that the process prints, the user's own code included
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.enable(all_threads=False)  # so that a crash in native code leaves a traceback
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("gossiplab_node").setLevel(logging.INFO)
    nodes = plan.nodes_of(index)
    log.info("worker %d of %d hosts nodes %d to %d", index, plan.workers, nodes[0], nodes[-1])
    Worker(plan, index).run()
