import asyncio
from types import SimpleNamespace

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gossiplab_node.errors import WorkerLostError
from gossiplab_node.worker import liveness


@pytest.mark.parametrize(
    ("cut", "verdict"),
    [
        ([2], "worker 2 cannot be reached from worker 0"),
        ([1, 2], "worker 0 is cut off from all other workers"),
    ],
)
def test_a_worker_that_is_cut_off_is_named(stands, monkeypatch, cut, verdict):
    async def main():
        async with stands(3, proxied=True) as workers:
            for index in cut:
                workers[index].proxy.open = False

            async def tick(seconds):
                """Lasts until the workers that can answer have had the time to, however busy the machine is."""
                await asyncio.sleep(seconds)
                for peer in {1, 2} - set(cut):
                    health = health_pb2_grpc.HealthStub(workers[0].connections.channel(peer, "health"))
                    await health.Check(health_pb2.HealthCheckRequest(), wait_for_ready=True)

            monkeypatch.setattr(liveness, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": tick}))
            plan = SimpleNamespace(workers=3, patience=0.5, start_up_patience=1e6)
            with pytest.raises(WorkerLostError, match=verdict):
                await liveness.watch_peers(plan, 0, workers[0].connections, all_up=lambda: True)

    asyncio.run(main())
