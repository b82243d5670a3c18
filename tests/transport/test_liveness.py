import asyncio
from types import SimpleNamespace

import pytest

from gossiplab_node.errors import WorkerLostError
from gossiplab_node.service.liveness import watch_peers


@pytest.mark.parametrize(
    ("cut", "verdict"),
    [
        ([2], "worker 2 cannot be reached from worker 0"),
        ([1, 2], "worker 0 is cut off from all other workers"),
    ],
)
def test_a_worker_that_is_cut_off_is_named(stands, cut, verdict):
    async def main():
        async with stands(3, proxied=True) as workers:
            for index in cut:
                workers[index].proxy.open = False
            plan = SimpleNamespace(workers=3, patience=1.5, start_up_patience=1e6)
            with pytest.raises(WorkerLostError, match=verdict):
                await watch_peers(plan, 0, workers[0].connections, all_up=lambda: True)

    asyncio.run(main())
