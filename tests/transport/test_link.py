import asyncio
import textwrap

import pytest

from gossiplab_node.transport.link import WINDOW, WINDOW_BYTES, direct_link
from gossiplab_node.transport.message import make_message

BURSTS = f"""
    from gossiplab_node.algorithms import Algorithm

    SIZES = [10, {WINDOW_BYTES + 1}, *[100] * {3 * WINDOW}]

    class Bursts(Algorithm):
        async def communicate(self, peers, round):
            nodes = self.setting.graph.nodes
            before, after = (self.node - 1) % nodes, (self.node + 1) % nodes
            for size in SIZES:
                await peers.exchange({{after: bytes([self.node]) * size}}, [])
            for size in SIZES:
                assert bytes((await peers.exchange({{}}, [before]))[before]) == bytes([before]) * size
"""


@pytest.mark.parametrize(("size", "fitting"), [(1, WINDOW), (WINDOW_BYTES // 3, 2), (WINDOW_BYTES + 1, 1)])
def test_a_link_holds_a_bounded_number_of_rounds_in_order(size, fitting):
    async def main():
        outbox, inbox = direct_link()
        for round in range(fitting + 1):
            assert not outbox.full
            outbox.send(make_message(round, bytes(size)))
        assert outbox.full
        _, first = await asyncio.gather(outbox.room(), inbox.take())
        assert [first.round] + [(await inbox.take()).round for _ in range(fitting)] == [*range(fitting + 1)]

    asyncio.run(main())


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_a_ring_that_sends_more_than_any_buffer_holds_before_it_receives_ends(run, tmp_path, workers):
    (tmp_path / "bursts.py").write_text(textwrap.dedent(BURSTS))
    config = {"nodes": 4, "model": "softmax", "data": "digits", "train": {"steps": 2}}
    summary = run(config, f"algorithm={tmp_path}/bursts.py:Bursts", workers=workers).summary
    assert summary["payload_bytes"] == 4 * 2 * (10 + WINDOW_BYTES + 1 + 300 * WINDOW)
    assert summary["bytes_received"] == summary["bytes_sent"]
