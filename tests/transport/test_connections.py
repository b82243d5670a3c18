"""Every call here goes to a server that the test has started on loopback."""

import asyncio

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gossiplab.runtimes.certificates import write_certificates
from gossiplab_node.transport.connections import Connections
from gossiplab_node.transport.node_pb2 import Order

OK, DENIED, NO_HANDSHAKE = grpc.StatusCode.OK, grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNAVAILABLE


async def order(channel):
    return await channel.unary_unary("/gossiplab.Node/Train")(Order(sequence=1).SerializeToString()).code()


async def link(channel, sender, receiver):
    metadata = ("sender", str(sender)), ("receiver", str(receiver)), ("channel", "training")
    call = channel.stream_stream("/gossiplab.Peer/Link")(metadata=metadata)
    try:
        await call.read()
    except grpc.aio.AioRpcError as error:
        return error.code()
    call.cancel()
    return OK


@pytest.mark.parametrize("holder", ["this run", "another run", "no certificate", "no TLS"])
def test_only_a_certificate_of_this_run_gets_in(stands, tmp_path, holder):
    (other := tmp_path / "other").mkdir()
    write_certificates(other, 1)

    def connect(address):
        if holder == "no TLS":
            return grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        home = {"this run": tmp_path, "another run": other}.get(holder)
        shown = [(home / f"worker-0.{kind}").read_bytes() for kind in ("key", "pem")] if home else []
        credentials = grpc.ssl_channel_credentials((tmp_path / "ca.pem").read_bytes(), *shown)
        options = [("grpc.ssl_target_name_override", "worker-1"), ("grpc.enable_http_proxy", 0)]
        return grpc.aio.secure_channel(address, credentials, options)

    async def main():
        async with stands(2) as (_, server), connect(server.address) as channel:
            expected = OK if holder == "this run" else NO_HANDSHAKE
            assert (await order(channel), await link(channel, 0, 1)) == (expected, expected)
            assert len(server.performed) == (expected == OK)

    asyncio.run(main())


def test_orders_come_from_worker_0_alone_and_links_from_neighbours_alone(stands):
    async def main():
        async with stands(4) as workers:
            neighbour, stranger = (workers[index].connections.channel(1, "test") for index in (2, 3))
            assert await link(neighbour, 2, 1) == OK
            assert await order(neighbour) == DENIED
            assert await link(stranger, 3, 1) == DENIED
            assert await link(stranger, 2, 1) == DENIED  # in the neighbour's name
            assert await link(neighbour, 2, 3) == DENIED  # to a node of another worker
            assert await link(neighbour, "two", 1) == grpc.StatusCode.INVALID_ARGUMENT
            assert workers[1].performed == []
            assert not workers[1].failure.done()

    asyncio.run(main())


def test_a_worker_does_not_take_another_for_the_one_it_calls(stands, tmp_path):
    async def main():
        async with stands(3) as (first, second, third):
            misled = Connections(0, [first.address, third.address, second.address], tmp_path)
            assert await order(misled.channel(1, "test")) == NO_HANDSHAKE
            await misled.close()

    asyncio.run(main())


def test_the_standard_health_check_answers_and_http_proxy_diverts_nothing(stands, proxy, monkeypatch):
    async def main():
        async with stands(2) as (first, second):
            diversion = proxy(first.address)
            for name in ("http_proxy", "https_proxy", "grpc_proxy"):
                monkeypatch.setenv(name, f"http://{diversion.address}")
            for name in ("no_proxy", "no_grpc_proxy"):
                monkeypatch.delenv(name, raising=False)
            health = health_pb2_grpc.HealthStub(first.connections.channel(1, "health"))
            answer = await health.Check(health_pb2.HealthCheckRequest())
            assert (answer.status, diversion.connections) == (answer.SERVING, 0)

            async with grpc.aio.insecure_channel(second.address) as plain:  # which shows that it could divert
                await order(plain)
            assert diversion.connections > 0

    asyncio.run(main())


def test_two_servers_cannot_share_a_port(stands, tmp_path):
    async def main():
        async with stands(1) as [first]:
            with pytest.raises(RuntimeError, match="Failed to bind"):
                Connections(0, [first.address], tmp_path).server()

    asyncio.run(main())


def test_tcp_is_never_spoken_without_certificates():
    with pytest.raises(ValueError, match="need certificates"):
        Connections(0, ["127.0.0.1:1"], None)
