"""The two ends of a directed link, as nodes use them on the compute thread.

Sending never blocks, so a full link holds up no other. Instead a node waits at the end of its exchange while
one of its links is `full`: while the receiver has yet to take more than WINDOW messages or WINDOW_BYTES, some
of them from an earlier round. A node thus waits only for one that is behind it, so no cycle of links can
deadlock, however many and large one round's messages are.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from gossiplab_node.transport.message import Message

WINDOW = 16
WINDOW_BYTES = 16 << 20


class Outbox:
    def __init__(self, carry: Callable[[Message], object]) -> None:
        self._carry = carry
        self._untaken: deque[tuple[int, int]] = deque()  # Each message's round and size.
        self._bytes = 0
        self._released = asyncio.Event()
        self.awaited = False

    def send(self, message: Message) -> None:
        self._untaken.append((message.round, message.size))
        self._bytes += message.size
        self._carry(message)

    def release(self, count: int) -> None:
        """The receiver has taken `count` more messages."""
        for _ in range(count):
            self._bytes -= self._untaken.popleft()[1]
        self._released.set()

    @property
    def untaken(self) -> int:
        return len(self._untaken)

    @property
    def full(self) -> bool:
        untaken = self._untaken
        return (len(untaken) > WINDOW or self._bytes > WINDOW_BYTES) and untaken[0][0] != untaken[-1][0]

    async def room(self) -> None:
        self.awaited = True
        while self.full:
            self._released.clear()
            await self._released.wait()
        self.awaited = False


class Inbox:
    def __init__(self, on_taken: Callable[[Message], object]) -> None:
        self.on_taken = on_taken
        self._messages: asyncio.Queue[Message] = asyncio.Queue()
        self.put = self._messages.put_nowait
        self.awaited = False

    async def take(self) -> Message:
        self.awaited = True
        message = await self._messages.get()
        self.awaited = False
        await hold(message)
        self.on_taken(message)
        return message


async def hold(message: Message) -> None:
    """Waits until a shaped link lets the message arrive."""
    wait = message.not_before - time.monotonic()
    if wait > 0:
        await asyncio.sleep(wait)


def direct_link() -> tuple[Outbox, Inbox]:
    """A link between two nodes of one worker."""
    inbox = Inbox(lambda _: outbox.release(1))
    outbox: Outbox = Outbox(inbox.put)
    return outbox, inbox
