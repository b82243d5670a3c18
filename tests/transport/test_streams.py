import asyncio
import itertools
import random
import zlib

import numpy as np
import pytest

from gossiplab.runtimes.local.runtime import ForkServer
from gossiplab_node.contract.plan import Plan
from gossiplab_node.errors import PeerError, WorkerLostError
from gossiplab_node.transport import streams
from gossiplab_node.transport.link import WINDOW, WINDOW_BYTES
from gossiplab_node.transport.message import CHUNK, make_message
from gossiplab_node.transport.router import Route


async def carry(workers, payloads):
    """Sends each payload from node 0 to node 1 in a round of its own, and returns what arrives."""
    outbox, inbox = workers[0].links.outbox(Route(0, 1)), workers[1].links.inbox(Route(0, 1))

    async def send():
        for round, payload in enumerate(payloads):
            outbox.send(make_message(round, payload))
            await outbox.room()

    async def receive():
        return [await inbox.take() for _ in payloads]

    return (await asyncio.gather(send(), receive()))[1]


def test_a_600_mb_payload_goes_through(stands):
    async def main():
        async with stands(2) as workers:
            payload = np.arange(75_000_000, dtype=np.int64).data
            [message] = await carry(workers, [payload])
            assert len(message.payload) == 600_000_000
            assert zlib.crc32(message.payload) == zlib.crc32(payload)

    asyncio.run(main())


@pytest.mark.parametrize(
    ("sizes", "budgets"),
    [
        (range(1000), [*range(100, 3000, 300), *range(5000, 25_000, 1111)]),  # handshakes too
        ([7, 5 * CHUNK, 0, 5 * CHUNK, 9], [CHUNK // 2, 3 * CHUNK, 7 * CHUNK, 2 * CHUNK]),
    ],
    ids=["many small messages", "in the middle of large ones"],
)
def test_dropped_connections_lose_and_repeat_nothing(stands, sizes, budgets):
    async def main():
        async with stands(2, proxied=True) as workers:
            workers[1].proxy.budgets = iter(budgets)
            payloads = [*(random.Random(n).randbytes(size) for n, size in enumerate(sizes)), b"the last"]
            received = await carry(workers, payloads)
            assert [(message.round, bytes(message.payload)) for message in received] == [*enumerate(payloads)]
            assert workers[1].proxy.cuts == len(budgets)
            assert not any(worker.failure.done() for worker in workers)

    asyncio.run(main())


def test_an_order_whose_connection_drops_is_carried_out_once(stands):
    async def main():
        async with stands(2, proxied=True) as (first, second):
            second.may_answer.clear()
            order = asyncio.create_task(first.orders("train", step=5))
            await second.begun.wait()
            second.proxy.cut()
            second.may_answer.set()
            assert [reply.clock for reply in await order] == [1, 1]
            await first.orders("train", step=9)
            assert second.performed == [("train", 5), ("train", 9)]
            assert second.proxy.connections == 2

    asyncio.run(main())


def test_a_run_whose_connections_keep_dropping_needs_no_restart(run, proxy, monkeypatch):
    config = {"nodes": 4, "model": "softmax", "data": "digits", "algorithm": "dpsgd"}
    config["train"] = {"steps": 60, "eval_every": 3}
    expected = run(config)
    fork, proxies = ForkServer.fork, []

    def fork_behind_proxies(server, plan_file, index, sockets):
        plan = Plan.model_validate_json(plan_file.read_bytes())
        if index == 0:
            proxies.extend(map(proxy, plan.addresses))
            for each in proxies:  # the small budgets run out on connections that carry only orders, too
                each.budgets = itertools.cycle([700, 900, 1100, 9000, 30_000])
        addresses = [each.address for each in proxies]
        addresses[index] = plan.addresses[index]
        own = plan_file.with_name(f"plan-{index}.json")
        own.write_text(plan.model_copy(update={"addresses": tuple(addresses)}).model_dump_json())
        return fork(server, own, index, sockets)

    monkeypatch.setattr(ForkServer, "fork", fork_behind_proxies)
    found = run(config, workers=2)
    assert all(each.cuts > 10 for each in proxies)
    assert found.notes == []
    assert (found.model_files(), found.untimed("metrics")) == (
        expected.model_files(),
        expected.untimed("metrics"),
    )


def test_a_full_link_holds_its_sender_back_and_blocks_no_other(stands):
    async def main():
        async with stands(2) as workers:
            route = Route(0, 1, "another on the same connection")
            stuck = workers[0].links.outbox(route)
            for round in range(WINDOW + 1):
                stuck.send(make_message(round, bytes(WINDOW_BYTES // 8)))
            assert len(await carry(workers, [bytes(1000)] * 10 * WINDOW)) == 10 * WINDOW
            assert stuck.full
            assert [(await workers[1].links.inbox(route).take()).round for _ in range(WINDOW)] == [
                *range(WINDOW)
            ]
            await stuck.room()

    asyncio.run(main())


def test_a_sender_does_not_wait_for_messages_that_were_taken_long_ago(stands):
    async def main():
        async with stands(2) as workers:
            await carry(workers, [b"too small for a receipt of its own"])
            outbox = workers[0].links.outbox(Route(0, 1))
            outbox.send(make_message(1, bytes(WINDOW_BYTES)))
            assert outbox.full
            await outbox.room()

    asyncio.run(main())


def test_a_receiver_that_stays_out_of_reach_is_named(stands):
    async def main():
        async with stands(2, proxied=True, patience=0.3) as (first, second):
            second.proxy.open = False
            first.links.outbox(Route(0, 1)).send(make_message(0, b""))
            failure = await first.failure
            assert (type(failure), failure.worker) == (WorkerLostError, 1)

    asyncio.run(main())


@pytest.mark.parametrize(
    ("payloads", "complaint"), [([bytes(9 * CHUNK)], "over the limit"), ([b""] * 6, "more messages")]
)
def test_a_neighbour_that_sends_too_much_fails_the_run(stands, monkeypatch, payloads, complaint):
    monkeypatch.setattr(streams, "MOST_WAITING", 5)

    async def main():
        async with stands(2, limit=CHUNK) as (first, second):
            for payload in payloads:
                first.links.outbox(Route(0, 1)).send(make_message(0, payload))
            failure = await second.failure
            assert isinstance(failure, PeerError)
            assert complaint in str(failure) and "from node 0" in str(failure)

    asyncio.run(main())


def test_a_writer_that_runs_out_of_memory_says_so(stands, monkeypatch):
    monkeypatch.setattr(streams, "frames", lambda _: [bytes(1 << 60)])

    async def main():
        async with stands(2) as (first, _):
            first.links.outbox(Route(0, 1)).send(make_message(0, b""))
            assert isinstance(await first.failure, MemoryError)

    asyncio.run(main())
