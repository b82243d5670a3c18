"""Times a model's inference in fp32, in alternation with the unpruned model's.

Both then meet the same machine. The fastest call counts, since other work can only add to a time. With one
thread on a CPU the clock is that thread's CPU time, which stands still while another process has the core.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

BATCH = 64
TURNS = 4
LEAST_CALLS, LEAST_SECONDS = 2, 0.005
"""A turn times at least so many calls, for at least so long, after one call that warms the caches."""


def compare(model: nn.Module, reference: nn.Module, inputs: Tensor) -> tuple[float, float]:
    """The milliseconds of a call of `model`, and how many times as long `reference` takes."""
    clock = _clock(inputs.device)
    with torch.no_grad():
        turns = [(_turn(model, inputs, clock), _turn(reference, inputs, clock)) for _ in range(TURNS)]
    own, other = map(min, zip(*turns, strict=True))
    return 1000 * own, other / own


def _turn(model: nn.Module, inputs: Tensor, clock: Callable[[], float]) -> float:
    """Each call gets inputs of its own, since a model may change them in place."""
    model(inputs.clone())
    seconds: list[float] = []
    while len(seconds) < LEAST_CALLS or sum(seconds) < LEAST_SECONDS:
        batch = inputs.clone()
        start = clock()
        model(batch)
        seconds.append(clock() - start)
    return min(taken for taken in seconds if taken > 0)  # a CPU clock can stand still for a whole call


def _clock(device: torch.device) -> Callable[[], float]:
    def synchronized() -> float:
        torch.cuda.synchronize(device)
        return time.perf_counter()

    if device.type == "cuda":
        return synchronized
    return time.thread_time if torch.get_num_threads() == 1 else time.perf_counter
