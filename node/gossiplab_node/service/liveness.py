"""Notices workers that cannot be reached. Health checks have their own connections and thread, so neither a
long step nor a large transfer looks like death."""

import asyncio
import time
from typing import Never

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gossiplab_node.errors import WorkerLostError
from gossiplab_node.service.plan import Plan
from gossiplab_node.transport.connections import Connections


async def watch_peers(plan: Plan, worker: int, connections: Connections) -> Never:
    """Worker 0 watches all others. They watch only it, and for longer, so that its verdict comes first."""
    peers = range(1, plan.workers) if worker == 0 else [0]
    patience = plan.patience * (1 if worker == 0 else 2)
    # Checks that fail are counted, rather than seconds, so that a machine that slept wakes up unharmed.
    interval, misses = plan.patience / 10, dict.fromkeys(peers, 0)
    allowed = dict.fromkeys(peers, plan.start_up_patience / interval)

    async def check(peer: int) -> None:
        health = health_pb2_grpc.HealthStub(connections.channel(peer, "control"))
        try:
            await health.Check(health_pb2.HealthCheckRequest(), timeout=2 * interval)
            misses[peer], allowed[peer] = 0, patience / interval
        except grpc.aio.AioRpcError as error:
            misses[peer] += 2 if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED else 1

    while True:
        start = time.monotonic()
        await asyncio.gather(*map(check, peers))
        if lost := [peer for peer in peers if misses[peer] > allowed[peer]]:
            if len(peers) > 1 and all(misses.values()):
                raise WorkerLostError(worker, "is cut off from all other workers")
            raise WorkerLostError(lost[0], f"cannot be reached from worker {worker}")
        await asyncio.sleep(start + interval - time.monotonic())
