"""What one command holds open for all of its runs: the runtime, and the dashboard if there is one."""

import atexit
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gossiplab.dashboard import Dashboard
from gossiplab.registry import registered
from gossiplab.report import PAGE
from gossiplab.runs import Observer, carry_out
from gossiplab.runtimes import open_runtime
from gossiplab.runtimes.kubernetes.cluster import NO_CLUSTER, Cluster
from gossiplab.runtimes.runtime import Job, Runtime
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.runfolder import RunFolder


@dataclass(frozen=True)
class Lab:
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
def open_lab(
    runtime: str,
    start_dashboard: bool,
    notify: Callable[[str], object],
    cluster: Cluster = NO_CLUSTER,
    *,
    keep_runtime: bool = False,
) -> Iterator[Lab]:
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
            yield Lab(opened, None, cluster)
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
            yield Lab(opened, dashboard)
        except KeyboardInterrupt:
            if dashboard and dashboard.started_here:
                dashboard.stop()
            raise
