"""A model plug-in with dropout and BatchNorm, whose worker comes to harm at a chosen moment.

`build` looks for the first mishap that is still pending in the folder RUN-mishaps. It follows the worker's calls, and
strikes `calls` calls into the `entry`-th pass through a phase, or as that pass ends.
"""

import ctypes
import errno
import json
import math
import os
import resource
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import nn

PHASES = {
    "step": "Stepper.train",
    "exchange": "LinkedPeers.exchange",
    "evaluation": "Host.evaluate",
    "checkpoint": "Host.checkpoint",
    "manifest": "commit",  # worker 0 alone
    "restore": "Host.restore",
    "finish": "Host.finish",
}


def build(input_shape, classes):
    main = next(frame.f_locals for frame, _ in traceback.walk_stack(None) if "plan_file" in frame.f_locals)
    for path in sorted(Path(f"{main['plan_file'].parents[1]}-mishaps").glob("*.pending"))[:1]:
        if (mishap := json.loads(path.read_bytes()))["worker"] == main["index"]:
            _ambush(path, **mishap)
    width = 16
    layers = nn.Linear(math.prod(input_shape), width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.2)
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(width, classes))


def _ambush(path, worker, phase, entry, calls=0, act="kill", delay=0, **_):
    entries, left, thread = 0, None, None

    def strike():
        path.rename(path.with_suffix(".struck"))
        ACTS[act](path)

    def follow(frame, event, _):
        nonlocal entries, left, thread
        here = frame.f_code.co_qualname == PHASES[phase]
        if thread is None:
            entries += here and event == "call"
            if entries < entry:
                return
            left, thread = calls, threading.get_ident()
        if thread == threading.get_ident():
            left -= event.endswith("call")
            if left < 0 or (here and event == "return"):
                sys.setprofile(None)
                if delay:
                    _strike_later(delay, strike)
                else:
                    strike()

    (threading if phase == "manifest" else sys).setprofile(follow)


def _strike_later(delay, strike):
    """On a busy machine the timer may be late, so the run's end waits for it."""
    timer = threading.Timer(delay, strike)

    def hold_the_end(frame, *_):
        if frame.f_code.co_qualname == PHASES["finish"]:
            timer.join()

    timer.start()
    sys.setprofile(hold_the_end)


def _fail(path):
    raise ZeroDivisionError("a mistake in my model")


def _fill_disk(path):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = fsync


def _crash(path):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def _wait(path):
    """Until the test removes the file."""
    while path.with_suffix(".struck").exists():
        time.sleep(0.01)


def _compute(path):
    """Keeps the interpreter busy until the test removes the file."""
    while path.with_suffix(".struck").exists():
        sum(range(1000))


def _fake_clock(path):
    """From now on, worker 0 believes that steps and checkpoints take the seconds that the mishap gives."""
    seconds = json.loads(path.with_suffix(".struck").read_bytes())["seconds"]
    coordinator, clock = (
        sys.modules["gossiplab_node.coordinator.coordinator"],
        SimpleNamespace(now=time.monotonic()),
    )

    def taking(duration, function):
        def timed(*arguments, **options):
            clock.now += duration
            return function(*arguments, **options)

        return timed

    coordinator.time = SimpleNamespace(**vars(time) | {"monotonic": lambda: clock.now})
    coordinator.Coordinator._train = taking(seconds["step"], coordinator.Coordinator._train)
    coordinator.checkpoints.commit = taking(seconds["checkpoint"], coordinator.checkpoints.commit)


ACTS = {
    "kill": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda _: os.kill(os.getpid(), signal.SIGSTOP),
    "allocate": lambda _: torch.empty(1 << 58),
    "fail": _fail,
    "fill_disk": _fill_disk,
    "crash": _crash,
    "wait": _wait,
    "compute": _compute,
    "fake_clock": _fake_clock,
}
