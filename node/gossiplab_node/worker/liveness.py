"""Notices workers that cannot be reached. Health checks have their own connections and thread, so neither a
long step nor a large transfer looks like death."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Never

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gossiplab_node.contract.plan import Plan
from gossiplab_node.errors import WorkerLostError
from gossiplab_node.transport.connections import Connections


async def watch_peers(plan: Plan, worker: int, connections: Connections, all_up: Callable[[], bool]) -> Never:
    """Worker 0 watches all others. They watch only it, and for longer, so that its verdict comes first.

    A peer has longer to start, until it has answered once or `all_up` knows that all have.
    """
    peers = range(1, plan.workers) if worker == 0 else [0]
    patience = plan.patience * (1 if worker == 0 else 2)
    # Ticks are counted, rather than seconds, so that a machine that slept wakes up unharmed.
    tick, silent = plan.patience / 10, dict.fromkeys(peers, 0)
    allowed = dict.fromkeys(peers, plan.start_up_patience / tick)

    async def check(peer: int) -> None:
        """It has no deadline: a late answer is a sign of life too."""
        health = health_pb2_grpc.HealthStub(connections.channel(peer, "health"))
        with suppress(grpc.aio.AioRpcError):
            await health.Check(health_pb2.HealthCheckRequest(), wait_for_ready=True)
            silent[peer], allowed[peer] = 0, patience / tick

    checks: dict[int, asyncio.Task[None]] = {}
    try:
        while not (lost := [peer for peer in peers if silent[peer] > allowed[peer]]):
            for peer in peers:
                if allowed[peer] > patience / tick and all_up():
                    silent[peer], allowed[peer] = 0, patience / tick
                silent[peer] += 1
                if peer not in checks or checks[peer].done():
                    checks[peer] = asyncio.create_task(check(peer))
            await asyncio.sleep(tick)
    finally:
        for pending in checks.values():
            pending.cancel()
    if len(peers) > 1 and all(silent[peer] > allowed[lost[0]] / 2 for peer in peers):
        raise WorkerLostError(worker, "is cut off from all other workers")
    raise WorkerLostError(lost[0], f"cannot be reached from worker {worker}")
