"""Carries out a run: starts its workers, and starts them again when one is lost."""

import hashlib
import logging
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from gossiplab.dashboard import Dashboard
from gossiplab.report import PAGE
from gossiplab.runs.folder import locked
from gossiplab.runs.study import CellWatch
from gossiplab.runs.supervisor import DISK_FULL, Progress, log_tail, supervise
from gossiplab.runtimes import RUNTIMES, runtime_class
from gossiplab.runtimes.runtime import Job, Runtime
from gossiplab.stored.experiment import take_up
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.usercode import Code
from gossiplab_node.errors import InputError, RunError, WorkerLostError
from gossiplab_node.files import is_disk_full, remove_drafts

RESTARTS = 3
"""The most restarts in a row, with no new checkpoint or pruning cell between them."""

_log = logging.getLogger(__name__)


class Observer(Protocol):
    """Is told how a run goes."""

    def notify(self, message: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Session:
    """What a command holds open for its runs."""

    runtime: Runtime
    dashboard: Dashboard | None

    def run(
        self,
        experiment: Experiment,
        data: Path,
        folder: RunFolder,
        workers: int | None,
        observer: Observer,
        cancel: threading.Event | None = None,
    ) -> None:
        """Runs the folder's experiment to its end, from its last checkpoint if it has one.

        summary.json tells how that went. Several threads may call this at once.
        """
        workers = min(experiment.nodes, workers or self.runtime.default_workers(experiment))
        name = f"{folder.path.name}-{hashlib.sha256(bytes(folder.path)).hexdigest()[:4]}"
        job = Job(experiment, name, folder, data, workers, cancel or threading.Event())
        runtime, start = self.runtime, time.monotonic()
        with locked(folder.path):
            earlier = folder.read_summary()
            if earlier["status"] == "finished":
                return
            if earlier.get("runtime") in RUNTIMES:
                try:
                    runtime_class(earlier["runtime"]).hand_over(folder, runtime)
                except RunError as trouble:  # an engine or a cluster that is gone must not hold the run back
                    _log.warning("%s", trouble)
            (folder.path / PAGE).unlink(missing_ok=True)  # it would go on telling of an unfinished run
            status, error = "interrupted", None
            try:
                job = replace(job, experiment=take_up(folder, job.experiment, job.data, observer.notify))
                options = runtime.options_to_record(earlier)
                folder.update_summary(
                    status=status, runtime=runtime.name, workers=job.workers, error=None, **options
                )
                self._attempt_until_done(job, observer)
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

    def _attempt_until_done(self, job: Job, observer: Observer) -> None:
        failures = 0
        while True:
            saved = _saved_work(job.folder)
            try:
                return self._attempt(job, observer)
            except WorkerLostError as lost:
                summary = job.folder.read_summary()
                if summary["status"] == "finished":
                    return None
                failures = 1 if _saved_work(job.folder) - saved else failures + 1
                if failures > RESTARTS:
                    tail = log_tail(job.folder, lost.worker)
                    raise RunError(f"{lost}, and {RESTARTS} restarts got no further.\n{tail}") from None
                observer.notify(f"{str(lost).capitalize()}. Starting again from the last checkpoint.")
                job.folder.update_summary(restarts=summary.get("restarts", 0) + 1)

    def _attempt(self, job: Job, observer: Observer) -> None:
        shutil.rmtree(job.folder.live, ignore_errors=True)
        job.folder.live.mkdir(exist_ok=True)
        remove_drafts(job.folder.path)
        cells = CellWatch(job.folder, job.experiment, observer.notify)
        workers = self.runtime.workers(self.runtime, job)
        watched = False

        def report(progress: Progress) -> None:
            nonlocal watched
            if self.dashboard and not watched:
                self.dashboard.watch(job.name, progress.metrics_ports, workers.network)
                watched = True
            if cells.has_begun:
                cells.tell()
            else:
                observer.progress(progress)

        with ExitStack() as clean_up:
            clean_up.callback(workers.stop)
            workers.start()
            if self.dashboard:
                clean_up.callback(self.dashboard.release, job.name, job.folder, job.workers)
            supervise(job, workers, report)
            cells.tell()


def _saved_work(folder: RunFolder) -> set[Path]:
    return {*folder.checkpoints.glob("*/manifest.json"), *folder.path.glob("pruning/*/rows.json")}
