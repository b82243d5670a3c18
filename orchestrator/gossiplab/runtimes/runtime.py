"""What a runtime must do. It only starts and stops workers; `gossiplab.runs.supervisor` watches them."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.runfolder import RunFolder

KILLED = 137
"""The status of a worker that SIGKILL ended."""


@dataclass(frozen=True)
class Job:
    """A run, ready to start."""

    experiment: Experiment
    name: str
    folder: RunFolder
    data: Path
    """The prepared data set."""
    workers: int
    cancel: threading.Event = field(default_factory=threading.Event)
    """Interrupts it from another thread."""


@dataclass(frozen=True)
class Exit:
    """How a worker ended."""

    status: int
    """Its exit status; 128 + n after signal n."""
    out_of_memory: bool = False


class Workers(Protocol):
    """The workers of one attempt at a run."""

    network: str | None
    """The Docker network on which their metrics are served; None for this machine's loopback."""

    def exits(self) -> dict[int, Exit]:
        """The workers that have ended. Asked many times a second, so it must be cheap.

        All that they wrote is in the run folder by then.
        """

    def stop(self) -> None:
        """Ends all workers, frozen ones too, and removes all that `start` made but the workers' logs."""


class Runtime(Protocol):
    """Serves any number of runs, from several threads at once."""

    name: str

    def default_workers(self, experiment: Experiment) -> int: ...

    def start(self, job: Job) -> Workers:
        """Writes the job's `Plan` and starts its workers. It leaves nothing behind if it raises."""

    def close(self) -> None: ...
