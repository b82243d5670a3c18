"""Decides when a sweep's next run may start, and with how many workers. That changes no figure but times.

A run is cheapest on one worker, where no node waits for another process. So runs get one worker each while there
are enough of them to fill the cores, and the last ones share what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from gossiplab.runtimes.runtime import Machine
from gossiplab_node.config.experiment import Experiment

LEAST_MEMORY = 300_000_000
"""The bytes that a run is expected to need at the least."""


def measures_time(experiment: Experiment) -> bool:
    """Says whether a time is among the run's results, so that a neighbour on the machine would change them."""
    link, topology = experiment.link, experiment.topology
    shaped = any((link.rate, link.delay, link.jitter, link.uplink, topology.links, topology.resources))
    straggles = any(fault.delay for fault in experiment.faults)
    return ((shaped or straggles) and link.clock == "real") or experiment.pruning is not None


@dataclass(frozen=True)
class Allocation:
    """What one run is given."""

    workers: int | None
    """None stands for the runtime's own default."""
    cores: int = 0
    on_gpu: bool = False
    alone: bool = False


@dataclass(frozen=True)
class Packing:
    machine: Machine | None
    """None stands for a cluster. It finds room for runs itself, and only the user knows how many fit."""
    workers: int | None = None
    """The workers of each run, if the user chose."""
    jobs: int | None = None
    """The most runs at once, if the user chose."""

    def allocate(
        self, experiment: Experiment, alone: bool, running: Sequence[Allocation], waiting: int
    ) -> Allocation | None:
        """Returns None if the run must wait. `waiting` counts it too. With nothing running, any run may start."""
        if running and (alone or any(other.alone for other in running)):
            return None
        if alone:
            return Allocation(self.workers, alone=True)
        machine, threads = self.machine, experiment.train.threads
        if machine is None:
            return Allocation(self.workers) if len(running) < (self.jobs or 1) else None
        free = machine.cores - sum(other.cores for other in running)
        slots = min(self.jobs or machine.most_runs, machine.most_runs) - len(running)
        on_gpu = machine.gpus > 0 and experiment.train.device != "cpu"
        # A run's workers take the cards in turn. Whether two runs fit in a card's memory only the user knows.
        if slots < 1 or (on_gpu and not self.jobs and any(other.on_gpu for other in running)):
            return None
        fair = machine.gpus if on_gpu else max(1, free // min(slots, waiting) // threads)
        workers = min(experiment.nodes, self.workers or fair)
        cores = workers * threads
        return None if running and cores > free else Allocation(workers, cores, on_gpu)


class Memory:
    """Learns what a run needs by watching, since a model's size is known only once a worker has built it."""

    def __init__(self) -> None:
        self._idle = self._each = 0
        self._most_training = 0

    def has_room(self, training: int, starting: int) -> bool:
        """Says whether one more run fits beside those that have made a step and those that are still starting."""
        available = psutil.virtual_memory().available
        self._most_training = max(self._most_training, training)
        if not training and not starting:
            self._idle = available
            return True
        if training:
            self._each = (self._idle - available) // training
        # No more runs start at once than have been seen to fit, so their number at most doubles.
        return starting < self._most_training and available > (starting + 1) * max(self._each, LEAST_MEMORY)
