"""Decides when a sweep's next run may start, and with how many workers. That changes no figure but times.

A run is cheapest on one worker, where no node waits for another process. So runs get one worker each while there
are enough of them to fill the cores, and the last ones share what is left.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import psutil

from gossiplab.runtimes.local import usable_cores
from gossiplab_node.config.experiment import Experiment

DOCKER_RUNS = 16
"""Each run has a network, and an engine's default address pools hold about 30."""
LEAST_MEMORY = 300_000_000
"""The bytes that a run is expected to need at the least."""


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int = 0
    most_runs: int = sys.maxsize

    @classmethod
    def of(cls, runtime: str) -> Self:
        if runtime != "docker":
            return cls(usable_cores(), _count_gpus())
        from gossiplab.runtimes.docker.engine import engine, explained
        from gossiplab.runtimes.docker.host import has_gpu

        with closing(engine()) as client, explained("describe itself"):
            info = client.info()
        return cls(info.get("NCPU") or usable_cores(), has_gpu(info) and max(1, _count_gpus()), DOCKER_RUNS)


def _count_gpus() -> int:
    """As many as torch can use. It is asked only where there is a driver, since that takes seconds."""
    if not shutil.which("nvidia-smi"):
        return 0
    command = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
    return int(subprocess.run(command, capture_output=True, check=False).stdout or 0)


def measures_time(experiment: Experiment) -> bool:
    """Whether a time is among the run's results, so that a neighbour on the machine would change them."""
    link, topology = experiment.link, experiment.topology
    shaped = any((link.rate, link.delay, link.jitter, link.uplink, topology.links, topology.resources))
    straggles = any(fault.delay for fault in experiment.faults)
    return ((shaped or straggles) and link.clock == "real") or experiment.pruning is not None


@dataclass(frozen=True)
class Share:
    """What one run is given."""

    workers: int | None
    """None is the runtime's own default."""
    cores: int
    on_gpu: bool = False


@dataclass(frozen=True)
class Packing:
    machine: Machine
    workers: int | None = None
    """For each run, if the user chose."""
    jobs: int | None = None
    """The most runs at once, if the user chose."""

    def share(
        self, experiment: Experiment, alone: bool, running: Sequence[Share], waiting: int
    ) -> Share | None:
        """None if the run must wait. `waiting` counts it too. With nothing running, any run may start."""
        machine, threads = self.machine, experiment.train.threads
        free = machine.cores - sum(share.cores for share in running)
        places = min(self.jobs or machine.most_runs, machine.most_runs) - len(running)
        on_gpu = machine.gpus > 0 and experiment.train.device != "cpu"
        if alone:
            return None if running else Share(self.workers, machine.cores, on_gpu)
        # A run's workers take the cards in turn. Whether two runs fit in a card's memory only the user knows.
        if places < 1 or (on_gpu and not self.jobs and any(share.on_gpu for share in running)):
            return None
        fair = machine.gpus if on_gpu else max(1, free // min(places, waiting) // threads)
        workers = min(experiment.nodes, self.workers or fair)
        return None if running and workers * threads > free else Share(workers, workers * threads, on_gpu)


@dataclass(frozen=True)
class Queue:
    """For a cluster, which places runs itself. Only the user knows how many it has room for."""

    workers: int | None
    jobs: int

    def share(
        self, experiment: Experiment, alone: bool, running: Sequence[Share], waiting: int
    ) -> Share | None:
        if running and (alone or len(running) >= self.jobs or any(share.cores for share in running)):
            return None
        return Share(self.workers, cores=int(alone))


class Memory:
    """Learns what a run needs by watching, since a model's size is known only once a worker has built it."""

    def __init__(self) -> None:
        self._idle = self._each = 0
        self._most_training = 0

    def has_room(self, training: int, starting: int) -> bool:
        """For one more run, beside those that have made a step and those that have yet to take their memory."""
        available = psutil.virtual_memory().available
        self._most_training = max(self._most_training, training)
        if not training and not starting:
            self._idle = available
            return True
        if training:
            self._each = (self._idle - available) // training
        # No more runs start at once than have been seen to fit, so their number at most doubles.
        return starting < self._most_training and available > (starting + 1) * max(self._each, LEAST_MEMORY)
