"""A directed link between two workers: one long-lived gRPC stream, run on the network thread.

The sender keeps each message until a receipt says that the node has taken it. If the connection drops, the new
stream's first receipt says how many messages arrived, and the sender goes on from there: none is lost, and
none is delivered twice.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import grpc

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.connections import REFUSALS
from gossiplab_node.transport.link import WINDOW, WINDOW_BYTES, hold
from gossiplab_node.transport.message import Assembler, Message, frames
from gossiplab_node.transport.node_pb2 import Receipt

SERVICE, METHOD = "gossiplab.Peer", "Link"
MOST_WAITING = 1 << 18
"""Messages on one link that the node has yet to take. A round of all-reduce on the most nodes has fewer."""


class Sending:
    """The sender's end. It calls `release` with the number of messages that the receiver has newly taken."""

    def __init__(self, release: Callable[[int], object]) -> None:
        self._release = release
        self._kept: deque[Message] = deque()
        self._taken = 0
        self._pushed = asyncio.Event()

    def push(self, message: Message) -> None:
        self._kept.append(message)
        self._pushed.set()

    @property
    def balance(self) -> int:
        """Added to the receiving end's balance, this counts the messages and receipts that are under way."""
        return len(self._kept)

    async def run(self, channel: Any, metadata: tuple[tuple[str, str], ...], patience: float) -> None:
        """Carries messages, and returns only when the receiver has been out of reach for `patience`."""
        link = channel.stream_stream(f"/{SERVICE}/{METHOD}", response_deserializer=Receipt.FromString)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            call = link(metadata=metadata, wait_for_ready=True)
            answered = False
            try:
                first = await asyncio.wait_for(call.read(), deadline - time.monotonic())
                if first is not grpc.aio.EOF:
                    answered = True
                    await self._stream(call, first)
            except grpc.aio.AioRpcError as error:
                if error.code() in REFUSALS:
                    raise PeerError(error.details()) from None
            except TimeoutError:
                pass
            finally:
                call.cancel()
            if answered:
                deadline = time.monotonic() + patience
            await asyncio.sleep(0.01)

    async def _stream(self, call: Any, first: Receipt) -> None:
        """Sends until the stream ends. Any other failure is raised, since the receiver would wait for ever."""
        self._forget(first)
        tasks = asyncio.create_task(self._read(call)), asyncio.create_task(self._write(call, first.arrived))
        try:
            for task in asyncio.as_completed(tasks):
                if await task is grpc.aio.EOF:
                    return
        finally:
            for started in tasks:
                started.cancel()

    async def _read(self, call: Any) -> object:
        while (receipt := await call.read()) is not grpc.aio.EOF:
            self._forget(receipt)
        return receipt

    def _forget(self, receipt: Receipt) -> None:
        if not self._taken <= receipt.taken <= receipt.arrived <= self._taken + len(self._kept):
            raise PeerError("a peer's receipt does not fit the messages that were sent to it")
        count, self._taken = receipt.taken - self._taken, receipt.taken
        for _ in range(count):
            self._kept.popleft()
        if count:
            self._release(count)

    async def _write(self, call: Any, index: int) -> None:
        try:
            while True:
                while index == self._taken + len(self._kept):
                    self._pushed.clear()
                    await self._pushed.wait()
                await hold(self._kept[index - self._taken])
                for frame in frames(self._kept[index - self._taken]):
                    await call.write(frame)
                index += 1
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            pass  # the stream has ended, and the reader learns how


class Count(NamedTuple):
    messages: int = 0
    size: int = 0

    def plus(self, message: Message) -> "Count":
        return Count(self.messages + 1, self.size + message.size)


class Ledger:
    """A receiver's account of a link: what has arrived, what its node has taken, and what the sender was told."""

    def __init__(self) -> None:
        self.arrived = self.taken = self.reported = Count()

    def arrive(self, message: Message) -> None:
        self.arrived = self.arrived.plus(message)
        if self.arrived.messages - self.taken.messages > MOST_WAITING:
            raise PeerError("more messages were sent than a link may hold")

    def take(self, message: Message) -> None:
        self.taken = self.taken.plus(message)

    def owes_receipt(self) -> bool:
        """The sender needs no receipt as long as it believes that the link is less than half full."""
        arrived, reported = self.arrived, self.reported
        return self.taken != reported and (
            arrived.messages - reported.messages >= WINDOW // 2
            or arrived.size - reported.size >= WINDOW_BYTES // 2
        )


class Receiving:
    """The receiver's end. It calls `deliver` with each message, whose payload has at most `limit` bytes."""

    def __init__(
        self, deliver: Callable[[Message], object], limit: int, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._deliver, self._limit, self._loop = deliver, limit, loop
        self._ledger = Ledger()
        self._stream: asyncio.Event | None = None

    @property
    def balance(self) -> int:
        return self._ledger.reported.messages - self._ledger.arrived.messages

    def taken(self, message: Message) -> None:
        """Called on the compute thread."""
        self._ledger.take(message)
        stream = self._stream
        if stream and self._ledger.owes_receipt():  # If a newer stream has begun, it starts with a receipt.
            self._loop.call_soon_threadsafe(stream.set)

    async def serve(self, context: Any) -> None:
        """Reads a stream until it ends, or a newer one takes its place."""
        due = self._stream = asyncio.Event()
        reporter = asyncio.create_task(self._report(context, due))
        assembler = Assembler(self._limit)
        try:
            while (frame := await context.read()) is not grpc.aio.EOF and self._stream is due:
                message = assembler.feed(frame)
                if message is not None:
                    self._ledger.arrive(message)
                    if self._ledger.owes_receipt():
                        due.set()
                    self._deliver(message)
                    del message  # This frees its payload while the next one is awaited.
        finally:
            reporter.cancel()

    async def _report(self, context: Any, due: asyncio.Event) -> None:
        with suppress(grpc.aio.BaseError):  # the stream has ended
            while self._stream is due:
                due.clear()
                ledger = self._ledger
                ledger.reported = ledger.taken
                await context.write(Receipt(arrived=ledger.arrived.messages, taken=ledger.reported.messages))
                await due.wait()
