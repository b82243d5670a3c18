import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.link import WINDOW, Inbox
from gossiplab_node.transport.message import FRAME, frames, make_message
from gossiplab_node.transport.multiplexer import BUNDLE, RECORD, Multiplexer
from gossiplab_node.transport.router import OWN_STREAMS

MARKER = b"".join(frames(make_message(0, b"")))


class Ends:
    """Two ends that are joined in memory."""

    def __init__(self):
        self.bundles, self.inboxes = [], {(0, node): Inbox(print) for node in (1, 2)}
        self.near = Multiplexer(self._carry, {}.get, 1 << 30)
        self.far = Multiplexer(lambda bundle: self.near.unpack(bundle.payload), self.inboxes.get, 1 << 30)

    def _carry(self, bundle):
        self.bundles.append(bundle.payload)
        self.far.unpack(bundle.payload)


def test_one_turns_messages_share_a_bundle_and_a_large_one_spans_several():
    async def main():
        ends = Ends()
        one, two = (ends.near.outbox(link) for link in ends.inboxes)
        sent = [
            make_message(0, b"first"),
            make_message(0, b""),
            make_message(1, bytes(range(256)) * (FRAME // 100)),
        ]
        sent[0].arrival = 2.5
        one.send(sent[0])
        two.send(sent[1])
        assert [await inbox.take() for inbox in ends.inboxes.values()] == sent[:2]
        assert len(ends.bundles) == 1
        one.send(sent[2])
        assert await ends.inboxes[0, 1].take() == sent[2]
        assert len(ends.bundles) == 4 and max(map(len, ends.bundles)) <= BUNDLE

    asyncio.run(asyncio.wait_for(main(), 100))


def test_a_full_link_holds_its_sender_back_and_blocks_no_other():
    async def main():
        ends = Ends()
        stuck, free = (ends.near.outbox(link) for link in ends.inboxes)
        for round in range(WINDOW + 1):
            stuck.send(make_message(round, b"x"))
        for round in range(10 * WINDOW):
            free.send(make_message(round, b"y"))
            await free.room()
            assert (await ends.inboxes[0, 2].take()).round == round
        assert stuck.full
        await ends.inboxes[0, 1].take()
        await stuck.room()

    asyncio.run(asyncio.wait_for(main(), 100))


@pytest.mark.parametrize(
    ("bundle", "complaint"),
    [
        (bytes(5), "record is cut short"),
        (RECORD.pack(0, 1, 9) + MARKER, "frame is cut short"),
        (RECORD.pack(0, 1, 0), "envelope is cut short"),
        (RECORD.pack(1, 0, -1), "does not fit"),
        (RECORD.pack(7, 0, -1), "does not fit"),
    ],
)
def test_broken_bundles(bundle, complaint):
    multiplexer = Ends().far
    multiplexer.outbox((1, 0))
    with pytest.raises(PeerError, match=complaint):
        multiplexer.unpack(bundle)


records = st.builds(RECORD.pack, st.just(0), st.just(1), st.integers(-2, 6))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(records | st.binary(max_size=6) | st.just(RECORD.pack(0, 1, 1) + MARKER)).map(b"".join))
def test_any_bundle_is_refused_or_gives_no_more_than_it_holds(bundle):
    inbox, delivered = Inbox(print), []
    inbox.put = delivered.append
    try:
        Multiplexer(print, lambda _: inbox, 30).unpack(bundle)
    except PeerError:
        return
    assert sum(message.size + RECORD.size for message in delivered) <= len(bundle)


@pytest.mark.parametrize("link", [(2, 1), (0, 2), (1, 1)])
def test_a_worker_may_bundle_only_its_own_links_to_the_other(stands, link):
    async def main():
        async with stands(3) as workers:
            for worker in workers:
                worker.links.open(lambda _: True, 100, range(3))
            workers[0].links._multiplexer(1).outbox(link).send(make_message(0, b""))
            assert "on the multiplexer from worker 0 to worker 1, it has no link" in str(
                await workers[1].failure
            )

    asyncio.run(main())


@pytest.mark.parametrize(
    "overrides",
    [
        ["topology=complete", "algorithm=dpsgd"],
        ["topology=star", "algorithm={name: fedavg, local_steps: 1}", "link={delay: 1s, clock: virtual}"],
        ["topology=exponential", "algorithm=push_sum"],
    ],
    ids=["both ways", "on the virtual clock", "directed"],
)
def test_multiplexers_change_no_result(run, overrides):
    config = {"nodes": 4 * OWN_STREAMS, "model": "softmax", "train": {"steps": 3 * WINDOW, "device": "cpu"}}
    one, three = (run(config, *overrides, workers=workers) for workers in (1, 3))
    assert three.model_files() == one.model_files()
    assert all(three.untimed(table) == one.untimed(table) for table in ("metrics", "average", "links"))
