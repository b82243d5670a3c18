"""A run's life on the user's side: its folder, its attempts, and its end."""

import itertools
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import filelock

from gossiplab.dashboard import Dashboard
from gossiplab.datasets import prepare_data
from gossiplab.fingerprints import fingerprint
from gossiplab.loading import dump_experiment, load_experiment
from gossiplab.pruned.study import CellWatch
from gossiplab.runtimes.runtime import Job, Runtime
from gossiplab.supervisor import DISK_FULL, Progress, log_tail, supervise
from gossiplab.sweeps.index import INDEX
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.data.split import Split
from gossiplab_node.errors import InputError, RunError, WorkerLostError
from gossiplab_node.files import is_disk_full, remove_drafts, write_atomically
from gossiplab_node.runfolder import RunFolder

RESTARTS = 3
"""In a row, with no new checkpoint or pruning cell between them."""


class Observer(Protocol):
    def notify(self, message: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


def prepare(experiment: Experiment) -> Path:
    """The prepared data. Raises InputError if it cannot be split as the experiment asks."""
    data = prepare_data(experiment.data)
    Split.make(data, experiment.data, experiment.nodes, experiment.seed)
    return data


def fresh_folder(name: str) -> Path:
    """Makes runs/NAME-DATE-TIME."""
    stem = f"runs/{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for path in (Path(f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1)):
        with suppress(FileExistsError):
            path.mkdir(mode=0o700, parents=True)
            return path
    raise AssertionError


@contextmanager
def locked(path: Path, patience: float = 0.5) -> Iterator[None]:
    """Keeps other commands out of the folder. The lock ends with this process, however that ends.

    It waits `patience` seconds, since `is_running` holds the lock for a moment.
    """
    try:
        lock = filelock.FileLock(path / ".lock", mode=0o600).acquire(timeout=patience)
    except filelock.Timeout:
        raise InputError(f"another gossiplab command is writing {path}") from None
    with lock:
        yield


def is_running(path: Path) -> bool:
    with suppress(InputError), locked(path, patience=0):
        return False
    return True


def require_empty(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        ours = RunFolder(path).summary.exists() or (path / INDEX).exists()
        hint = f"go on with `gossiplab resume {shlex.quote(str(path))}`, or " if ours else ""
        raise InputError(f"{path} exists and is not an empty folder; {hint}choose another --out")


def create_run(experiment: Experiment, path: Path) -> RunFolder:
    """Makes a run folder that only its owner can open. It never takes the place of anything."""
    require_empty(path)
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    folder = RunFolder(path.resolve())
    with locked(folder.path):
        if folder.summary.exists():
            raise InputError(f"another gossiplab command is writing {path}")
        write_atomically(folder.config, dump_experiment(experiment), durable=True)
        folder.update_summary(
            status="interrupted",  # which is the truth, should nothing get to say otherwise
            nodes=experiment.nodes,
            fingerprint=fingerprint(experiment),
            gossiplab=version("gossiplab"),
        )
    return folder


def stored_experiment(folder: RunFolder) -> Experiment:
    """The folder's experiment, if it is still what the run was started with."""
    started_with = folder.read_summary().get("fingerprint")
    experiment = load_experiment(folder.config).experiment
    if started_with not in (None, fingerprint(experiment)):
        raise InputError(
            f"{folder.config}, or a model or data file that it names, has changed since the run began. "
            "Undo the change, or start a new run"
        )
    return experiment


def carry_out(job: Job, runtime: Runtime, observer: Observer, dashboard: Dashboard | None = None) -> None:
    """Runs the job to its end, from its last checkpoint if it has one. summary.json tells how that went."""
    folder, start = job.folder, time.monotonic()
    with locked(folder.path):
        if (earlier := folder.read_summary())["status"] == "finished":
            return
        status, error = "interrupted", None
        try:
            folder.update_summary(status=status, runtime=runtime.name, workers=job.workers, error=None)
            _attempt_until_done(job, runtime, observer, dashboard)
        except Exception as failure:
            status, error = "failed", str(failure)
            if is_disk_full(failure):
                raise RunError(DISK_FULL.format(folder.path)) from None
            raise
        finally:
            shutil.rmtree(folder.live, ignore_errors=True)
            finished = folder.read_summary()["status"] == "finished"
            if finished:
                shutil.rmtree(folder.checkpoints, ignore_errors=True)
            with suppress(OSError):  # a full disk has been reported already
                seconds = earlier.get("seconds", 0) + time.monotonic() - start
                folder.update_summary(
                    seconds=seconds, **({} if finished else {"status": status, "error": error})
                )


def _attempt_until_done(job: Job, runtime: Runtime, observer: Observer, dashboard: Dashboard | None) -> None:
    failures = 0
    while True:
        saved = _saved_work(job.folder)
        try:
            return _attempt(job, runtime, observer, dashboard)
        except WorkerLostError as lost:
            if (summary := job.folder.read_summary())["status"] == "finished":
                return None
            failures = 1 if _saved_work(job.folder) - saved else failures + 1
            if failures > RESTARTS:
                tail = log_tail(job.folder, lost.worker)
                raise RunError(f"{lost}, and {RESTARTS} restarts got no further.\n{tail}") from None
            observer.notify(f"{str(lost).capitalize()}. Starting again from the last checkpoint.")
            job.folder.update_summary(restarts=summary.get("restarts", 0) + 1)


def _saved_work(folder: RunFolder) -> set[Path]:
    return {*folder.checkpoints.glob("*/manifest.json"), *folder.path.glob("pruning/*/rows.json")}


def _attempt(job: Job, runtime: Runtime, observer: Observer, dashboard: Dashboard | None) -> None:
    shutil.rmtree(job.folder.live, ignore_errors=True)
    job.folder.live.mkdir(exist_ok=True)
    remove_drafts(job.folder.path)
    cells = CellWatch(job.folder, job.experiment, observer.notify)
    workers = runtime.start(job)
    watched = False

    def report(progress: Progress) -> None:
        nonlocal watched
        if dashboard and not watched:
            dashboard.watch(job.name, progress.metrics_ports, workers.network)
            watched = True
        if cells.has_begun:
            cells.tell()
        else:
            observer.progress(progress)

    try:
        supervise(job, workers, report)
        cells.tell()
    finally:
        try:
            if dashboard:
                dashboard.release(job.name, job.folder, job.workers, workers.network)
        finally:
            workers.stop()
