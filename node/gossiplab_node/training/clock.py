"""The Clock seam: how a node's time passes, and whether a slow link is waited for or only modelled."""

import asyncio
import time

from gossiplab_node.extensions import load_subclass
from gossiplab_node.training.counters import Counters
from gossiplab_node.transport.message import Message


class Clock:
    """One node's account of time, which it keeps in its counters as compute, encode and wait.

    This class is the real clock, on which messages and stragglers really wait.

    Args:
        counters: The node's counters, which checkpoints save.

    Example:
        >>> class TwentyMilliseconds(VirtualClock):
        ...     def count_steps(self, steps):
        ...         self.lap()
        ...         self.counters.compute_seconds += 0.02 * steps
    """

    is_virtual = False
    """Whether a run's training time is its nodes' own account, and not the time that really passed."""

    def __init__(self, counters: Counters) -> None:
        self.counters = counters
        self._lap_start = 0.0

    def lap(self) -> float:
        """The real seconds since the last call."""
        start, self._lap_start = self._lap_start, time.perf_counter()
        return self._lap_start - start

    def count_steps(self, steps: int) -> None:
        """Is called when the node has made that many local steps."""
        self.counters.compute_seconds += self.lap()

    def count_encoding(self) -> None:
        """Is called when the algorithm has worked, before each exchange and at the end of a round."""
        self.counters.encode_seconds += self.lap()

    def count_wait(self, modelled: float) -> None:
        """Is called after an exchange, whose last message the link model delivers `modelled` seconds into it."""
        self.counters.wait_seconds += self.lap()

    def now(self) -> float:
        """The time at which a message that is sent now leaves."""
        return time.monotonic()

    def schedule(self, message: Message, arrival: float) -> None:
        """Makes the message arrive at that time."""
        if arrival > self.now():
            message.not_before = arrival

    async def straggle(self, seconds: float) -> None:
        """Makes the current step take that much longer."""
        await asyncio.sleep(seconds)


class VirtualClock(Clock):
    """Nothing waits: work is measured, and transfers and delays are added to it. It takes the arguments of `Clock`."""

    is_virtual = True

    def count_wait(self, modelled: float) -> None:
        self.lap()
        self.counters.wait_seconds += modelled

    def now(self) -> float:
        return self.counters.seconds

    def schedule(self, message: Message, arrival: float) -> None:
        message.arrival = arrival

    async def straggle(self, seconds: float) -> None:
        self.counters.compute_seconds += seconds


def clock_class(name: str) -> type[Clock]:
    built_in: dict[str, type[Clock]] = {"real": Clock, "virtual": VirtualClock}
    return built_in.get(name) or load_subclass("link.clock", name, Clock)
