"""Where a command's runs take place, and what it holds open for them: the runtime, and the dashboard if any."""

import atexit
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from gossiplab.dashboard import Dashboard
from gossiplab.report import PAGE
from gossiplab.runs.attempts import Observer, carry_out
from gossiplab.runtimes import open_runtime, require_known
from gossiplab.runtimes.kubernetes.cluster import NO_CLUSTER, Cluster
from gossiplab.runtimes.running_commands import registered
from gossiplab.runtimes.runtime import Job, Runtime
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.runfolder import RunFolder


@dataclass(frozen=True)
class Session:
    runtime: Runtime
    dashboard: Dashboard | None
    cluster: Cluster = NO_CLUSTER

    def run(
        self,
        experiment: Experiment,
        data: Path,
        folder: RunFolder,
        workers: int | None,
        observer: Observer,
        cancel: threading.Event | None = None,
    ) -> None:
        """Runs, or goes on with, the folder's experiment. Several threads may do so at once."""
        workers = min(experiment.nodes, workers or self.runtime.default_workers(experiment))
        name = f"{folder.path.name}-{hashlib.sha256(bytes(folder.path)).hexdigest()[:4]}"
        self.cluster.require_checkpoints(folder)
        (folder.path / PAGE).unlink(missing_ok=True)  # it would go on telling of an unfinished run
        job = Job(experiment, name, folder, data, workers, cancel or threading.Event())
        carry_out(job, self.runtime, observer, self.dashboard)


_idle: dict[object, Runtime] = {}
"""A runtime that waits for this process's next call, under all that its workers inherited from the process."""


@contextmanager
def _kept(name: str, notify: Callable[[str], object], cluster: Cluster) -> Iterator[Runtime]:
    """Leaves a local runtime open, with torch imported, for as long as a new one would be no different."""
    # pytest changes that one variable for each test of a user's suite.
    variables = frozenset(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
    key = name, cluster, Path.cwd(), variables
    runtime = _idle.pop(key, None) or open_runtime(name, notify, cluster)
    try:
        yield runtime
    finally:
        _close_idle()
        if runtime.name != "local" or _idle.setdefault(key, runtime) is not runtime:
            runtime.close()


@atexit.register
def _close_idle() -> None:
    with suppress(KeyError):
        while True:
            _idle.popitem()[1].close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def open_session(
    runtime: str,
    start_dashboard: bool,
    notify: Callable[[str], object],
    cluster: Cluster = NO_CLUSTER,
    *,
    keep_runtime: bool = False,
) -> Iterator[Session]:
    """A dashboard that is up already is always used. One started here stays up, except after Ctrl-C."""
    with (
        registered(),
        _kept(runtime, notify, cluster)
        if keep_runtime
        else closing(open_runtime(runtime, notify, cluster)) as opened,
    ):
        if opened.name == "kubernetes":
            if start_dashboard:
                notify("No dashboard: the pods are annotated for the cluster's own Prometheus.")
            yield Session(opened, None, cluster)
            return
        docker = opened.name == "docker"
        dashboard = Dashboard.start(docker) if start_dashboard else Dashboard.find(docker)
        try:
            if dashboard:
                notify(
                    f"Dashboard: {dashboard.address}" + (f" ({dashboard.notice})" if dashboard.notice else "")
                )
            elif start_dashboard and not docker:
                notify("No dashboard: install Prometheus, or Docker, to get one.")
            yield Session(opened, dashboard)
        except KeyboardInterrupt:
            if dashboard and dashboard.started_here:
                dashboard.stop()
            raise


@dataclass(frozen=True)
class Placement:
    runtime: str | None = None
    """By default the one that the folder had, or `auto`."""
    workers: int | None = None
    jobs: int | None = None
    dashboard: bool = False
    cluster: Cluster = NO_CLUSTER
    keep_runtime: bool = False

    def __post_init__(self) -> None:
        require_known(self.runtime or "auto")

    def over(self, record: Mapping[str, Any]) -> Self:
        """For going on with a run's summary or a sweep's index.

        A machine's defaults follow from its cores. A cluster's size is unknown, so there the earlier choices stand.
        """
        runtime = self.runtime or record.get("runtime")
        if runtime != "kubernetes":
            return replace(self, runtime=runtime)
        earlier = record if record.get("runtime") == runtime else {}
        workers, jobs = self.workers or earlier.get("workers"), self.jobs or earlier.get("jobs")
        return replace(self, runtime=runtime, workers=workers, jobs=jobs, cluster=self.cluster.over(record))

    def session(self, notify: Callable[[str], object]) -> AbstractContextManager[Session]:
        return open_session(
            self.runtime or "auto", self.dashboard, notify, self.cluster, keep_runtime=self.keep_runtime
        )
