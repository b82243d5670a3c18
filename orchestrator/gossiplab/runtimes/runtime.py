"""What a runtime must do. It only starts and stops workers; `gossiplab.runs.supervisor` watches them."""

import os
import shutil
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.plan import Plan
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
    """Another thread sets this to interrupt the run."""

    def plan(self, runtime: str, addresses: Iterable[str], **others: Any) -> Plan:
        """Returns the plan for workers at these addresses. Its `folder` and `data` are the job's, unless given."""
        others = {"folder": self.folder.path, "data": self.data} | others
        return Plan(
            experiment=self.experiment, name=self.name, runtime=runtime, addresses=tuple(addresses), **others
        )


@dataclass(frozen=True)
class Exit:
    """How a worker ended."""

    status: int
    """Its exit status, which is 128 + n after signal n."""
    out_of_memory: bool = False


@dataclass(frozen=True)
class Machine:
    """What the runs of a sweep have to share."""

    cores: int
    gpus: int = 0
    most_runs: int = sys.maxsize

    @staticmethod
    def count_gpus() -> int:
        """Returns how many GPUs torch can use here. That takes seconds, so it first looks for a driver."""
        if not shutil.which("nvidia-smi"):
            return 0
        command = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
        return int(subprocess.run(command, capture_output=True, check=False).stdout or 0)


@dataclass(frozen=True)
class Leftover:
    """What a run has outside its folder, which stays if its command is killed."""

    what: str
    """A plural for messages, such as `containers`."""
    folder: Path
    started_in: Path | None
    """The working folder of the run's command. With None, `gossiplab down` removes it from any folder."""
    remove: Callable[[], None]
    """Raises RunError if it fails."""


class DashboardKind(StrEnum):
    """The ways to run Prometheus. The value names the dashboard's state folder."""

    PROCESS = "local"
    """A process of this machine, for workers that serve their metrics on its loopback."""
    COMPOSE = "docker"
    """A container, with Grafana beside it, for workers on the Docker network that `Workers.network` names."""


class Workers(ABC):
    """The workers of one attempt at a run. The supervisor reads their heartbeats from the run folder.

    Args:
        runtime: The runtime that they run on, with its options.
        job: The run, with the number of workers that it is to have.

    Example:
        Workers that are plain child processes, and talk over sockets in the run folder:

            class Children(Workers):
                children = ()

                def start(self):
                    folder, indices = self.job.folder, range(self.job.workers)
                    plan = self.job.plan(self.runtime.name, (f"unix:{folder.live}/{i}" for i in indices))
                    folder.plan.write_text(plan.model_dump_json())
                    command = [sys.executable, "-m", "gossiplab_node", folder.plan]
                    self.children = [subprocess.Popen([*command, str(i)]) for i in indices]

                def exits(self):
                    statuses = enumerate(child.poll() for child in self.children)
                    return {i: Exit(status) for i, status in statuses if status is not None}

                def stop(self):
                    for child in self.children:
                        child.kill()
                        child.wait()
    """

    network: str | None = None
    """The Docker network on which they serve their metrics, if the runtime's dashboard is in Docker.

    Prometheus joins it, so `stop` must disconnect its guests before removing it.
    """

    def __init__(self, runtime: Any, job: Job) -> None:
        self.runtime, self.job = runtime, job

    @abstractmethod
    def start(self) -> None:
        """Writes a `Plan` to `job.folder.plan`, and starts the workers. If this raises, `stop` is called."""

    @abstractmethod
    def exits(self) -> dict[int, Exit]:
        """Returns the workers that have ended, once all that they wrote is in the run folder.

        It is called many times a second, so it must be cheap.
        """

    @abstractmethod
    def stop(self) -> None:
        """Ends all workers, frozen ones too, and removes all that `start` made but the workers' logs."""


class Runtime:
    """A place where workers run. One instance serves any number of runs, from several threads at once.

    A subclass sets `name` and `workers`, and gets a row in `gossiplab.runtimes.RUNTIMES`. The defaults below
    suit workers that are processes of this machine, and that end with the command.

    Args:
        options: An instance of the `Options` that the runtime's package declares, or None if it has none.
        notify: Shows the user a line of text.

    Example:
        With the `Children` of the example in `Workers`, and the row `"plain": "plain.runtime:Plain"`:

            # plain/__init__.py
            @dataclass(frozen=True)
            class Options:
                python: str | None = option("Plain: the workers' interpreter.")

            # plain/runtime.py
            class Plain(Runtime):
                name, workers = "plain", Children

        Then `gossiplab run quickstart --runtime plain --python python3.13` sets `runtime.options.python`.
    """

    name: ClassVar[str]
    workers: ClassVar[type[Workers]]
    dashboard: ClassVar[DashboardKind | None] = DashboardKind.PROCESS
    why_no_dashboard: ClassVar[str] = "this runtime has none"
    options_key: ClassVar[str | None] = None
    """If it is set, run and sweep folders keep the options under this key.

    They are then the defaults of `resume`, and so are the numbers of workers and of jobs.
    """
    reusable: ClassVar[bool] = False
    """Whether it may stay open for this process's next call, as from Python."""

    def __init__(self, options: Any = None, notify: Callable[[str], object] = print) -> None:
        self.options: Any = options
        self.notify = notify

    def default_workers(self, experiment: Experiment) -> int:
        """Returns the number of workers that a run gets unless the user chooses."""
        return experiment.nodes

    def capacity(self) -> Machine | None:
        """Returns what a sweep may fill, or None for a cluster that finds room for each run itself."""
        return Machine(usable_cores(), Machine.count_gpus())

    def close(self) -> None:
        """Releases what the constructor took."""

    def options_to_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the update for a run's summary or a sweep's index. What else is under the key stays."""
        if not self.options_key:
            return {}
        entry = record.get(self.options_key, {}) | asdict(self.options)
        return {self.options_key: {key: value for key, value in entry.items() if value is not None}}

    @staticmethod
    def why_unavailable() -> str | None:
        """Says within seconds why the runtime cannot be used, if it cannot. Only `auto` asks."""
        return None

    @staticmethod
    def render(job: Job, out: Path, options: Any) -> str:
        """Writes files to `out` that run the job without gossiplab, and returns the command that starts them.

        A runtime implements this if it declares `RenderOptions`, of which `options` is an instance.
        """
        raise NotImplementedError

    @staticmethod
    def find_leftovers() -> Iterable[Leftover]:
        """Lists for `gossiplab down` what this user's runs have here, whether their commands still run or not."""
        return ()

    @staticmethod
    def hand_over(folder: RunFolder, successor: "Runtime") -> None:
        """Removes what a killed attempt on this runtime left, before the run goes on under `successor`.

        The caller holds the folder's lock. Raises InputError if going on there would lose work. A RunError,
        as from a cluster that is out of reach, is only logged.
        """


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
