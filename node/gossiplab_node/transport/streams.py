"""A directed link between two workers: one long-lived gRPC stream, run on the network thread.

The sender keeps each message until a receipt says that the node has taken it. If the connection drops, the new
stream's first receipt says how many messages arrived, and the sender goes on from there: none is lost, and
none is delivered twice.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import grpc

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.link import WINDOW, WINDOW_BYTES, hold
from gossiplab_node.transport.message import Assembler, Message, frames
from gossiplab_node.transport.node_pb2 import Receipt

SERVICE, METHOD = "gossiplab.Peer", "Link"
REFUSALS = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT)


class Sending:
    def __init__(self, release: Callable[[int], object]) -> None:
        self._release = release
        self._kept: deque[Message] = deque()
        self._taken = 0
        self._pushed = asyncio.Event()

    def push(self, message: Message) -> None:
        self._kept.append(message)
        self._pushed.set()

    async def run(self, channel: Any, metadata: tuple[tuple[str, str], ...], patience: float) -> None:
        """Carries messages, and returns only when the receiver has been out of reach for `patience`."""
        link = channel.stream_stream(f"/{SERVICE}/{METHOD}", response_deserializer=Receipt.FromString)
        deadline = time.monotonic() + patience
        while (left := deadline - time.monotonic()) > 0:
            call, writer = link(metadata=metadata, wait_for_ready=True), None
            try:
                receipt = await asyncio.wait_for(call.read(), left)
                while receipt is not grpc.aio.EOF:
                    self._forget(receipt.taken)
                    writer = writer or asyncio.create_task(self._write(call, receipt.arrived))
                    receipt = await call.read()
            except grpc.aio.AioRpcError as error:
                if error.code() in REFUSALS:
                    raise PeerError(error.details()) from None
            except TimeoutError:
                pass
            finally:
                call.cancel()
                if writer is not None:
                    writer.cancel()
                    deadline = time.monotonic() + patience
            await asyncio.sleep(0.01)

    def _forget(self, taken: int) -> None:
        count, self._taken = taken - self._taken, taken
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
            pass  # the stream has ended, which `run` learns from its own read


class Receiving:
    def __init__(
        self, deliver: Callable[[Message], object], limit: int, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._deliver, self._limit, self._loop = deliver, limit, loop
        self._arrived = self._taken = 0
        self._unreported = self._unreported_bytes = 0
        self._stream: asyncio.Event | None = None

    def taken(self, message: Message) -> None:
        """Called on the compute thread. A receipt for every half window is enough to keep the sender going."""
        self._taken += 1
        self._unreported += 1
        self._unreported_bytes += message.size
        if self._unreported >= WINDOW // 2 or self._unreported_bytes >= WINDOW_BYTES // 2:
            self._unreported = self._unreported_bytes = 0
            if (stream := self._stream) is not None:  # a newer one starts with a receipt anyway
                self._loop.call_soon_threadsafe(stream.set)

    async def serve(self, context: Any) -> None:
        """Reads a stream until it ends, or a newer one takes its place."""
        due = self._stream = asyncio.Event()
        reporter = asyncio.create_task(self._report(context, due))
        assembler = Assembler(self._limit)
        try:
            while (frame := await context.read()) is not grpc.aio.EOF and self._stream is due:
                if (message := assembler.feed(frame)) is not None:
                    self._arrived += 1
                    if self._arrived - self._taken > 2 * WINDOW:
                        raise PeerError("a peer sent more messages than a link may hold")
                    self._deliver(message)
                    del message  # a model's worth of memory, until the next one
        finally:
            reporter.cancel()

    async def _report(self, context: Any, due: asyncio.Event) -> None:
        while True:
            due.clear()
            await context.write(Receipt(arrived=self._arrived, taken=self._taken))
            await due.wait()
