"""A run's life on the user's side: its folder, its attempts, and its end."""

import itertools
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import filelock

from gossiplab.dashboard import Dashboard
from gossiplab.loading import dump_experiment
from gossiplab.pruned.study import CellWatch
from gossiplab.revisions import present_revisions
from gossiplab.runtimes import remove_leftovers
from gossiplab.runtimes.runtime import Job, Runtime
from gossiplab.stored import data_of, describe_origin, steps_per_epoch, take_up
from gossiplab.stored import stored_experiment as stored_experiment
from gossiplab.supervisor import DISK_FULL, Progress, log_tail, supervise
from gossiplab.sweeps.index import INDEX
from gossiplab.traces import present_code
from gossiplab.version import exact_version
from gossiplab_node import usercode
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.data.split import Split
from gossiplab_node.errors import InputError, RunError, WorkerLostError
from gossiplab_node.files import DRAFT, is_disk_full, remove_drafts, write_atomically
from gossiplab_node.runfolder import RunFolder
from gossiplab_node.usercode import Code

RESTARTS = 3
"""In a row, with no new checkpoint or pruning cell between them."""


class Observer(Protocol):
    def notify(self, message: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


def prepare(experiment: Experiment) -> Path:
    """The prepared data. Raises InputError if it cannot be split as the experiment asks."""
    data = data_of(experiment)
    Split.make(data, experiment.data, experiment.nodes, experiment.seed)
    return data


def length_notices(experiment: Experiment, data: Path) -> list[str]:
    """Those that the loader cannot give, since the length of a round depends on the data."""
    if not experiment.algorithm.local_epochs:
        return []
    return experiment.length(steps_per_epoch(experiment, data)).notices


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
    if path.exists() and (not path.is_dir() or _holds_anything(path)):
        ours = RunFolder(path).summary.exists() or (path / INDEX).exists()
        hint = f"go on with `gossiplab resume {shlex.quote(str(path))}`, or " if ours else ""
        raise InputError(f"{path} exists and is not an empty folder; {hint}choose another --out")


def _holds_anything(path: Path) -> bool:
    """What a run left that never got its summary.json, as on a full disk, does not count."""
    folder, entries = RunFolder(path), set(path.iterdir())
    if path / ".lock" in entries:
        entries -= {path / ".lock", path / usercode.DRAFT, folder.config, *path.glob(DRAFT)}
        if (folder.code / usercode.INDEX).exists():
            entries.remove(folder.code)
    return bool(entries)


def create_run(experiment: Experiment, path: Path, code: Code | None = None) -> RunFolder:
    """Makes a run folder that only its owner can open. It never takes the place of anything."""
    require_empty(path)
    code = code or present_code(experiment, data_of(experiment))
    revisions = present_revisions(experiment)
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    folder = RunFolder(path.resolve())
    with locked(folder.path):
        if folder.summary.exists():
            raise InputError(f"another gossiplab command is writing {path}")
        shutil.rmtree(folder.code, ignore_errors=True)
        code.write(folder.code)
        write_atomically(folder.config, dump_experiment(experiment), durable=True)
        folder.update_summary(
            status="interrupted",  # which is the truth, should nothing get to say otherwise
            nodes=experiment.nodes,
            **describe_origin(experiment, folder.path, code),
            gossiplab=exact_version(),
            revisions=revisions,
        )
    return folder


def carry_out(job: Job, runtime: Runtime, observer: Observer, dashboard: Dashboard | None = None) -> None:
    """Runs the job to its end, from its last checkpoint if it has one. summary.json tells how that went."""
    folder, start = job.folder, time.monotonic()
    with locked(folder.path):
        if (earlier := folder.read_summary())["status"] == "finished":
            return
        if earlier.get("runtime") != runtime.name:  # a runtime clears its own as it starts
            remove_leftovers(folder, earlier.get("runtime"))
        status, error = "interrupted", None
        try:
            job = replace(job, experiment=take_up(folder, job.experiment, job.data, observer.notify))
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
                ending = {} if finished else {"status": status, "error": error}
                folder.update_summary(seconds=seconds, **ending)
            with suppress(OSError, InputError):  # workers may have imported more modules
                code = Code.open(folder.code, job.experiment)
                if code:
                    folder.update_summary(code=code.digests())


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
