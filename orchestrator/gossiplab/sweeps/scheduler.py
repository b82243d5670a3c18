"""Carries out a sweep's unfinished runs side by side. A run that fails stops no other."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from gossiplab.runs.display import Display
from gossiplab.runs.session import Session
from gossiplab.runs.supervisor import Progress
from gossiplab.sweeps.packing import Allocation, Memory, Packing, measures_time
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import OutOfMemoryError

POLL_SECONDS = 0.1


@dataclass
class PendingRun:
    """A run that has yet to finish, and its `Observer`."""

    experiment: Experiment
    data: Path
    folder: RunFolder
    display: Display
    alone: bool = False
    ran_beside_others: bool = False
    done: float = 0
    """The share of its steps that it has made."""

    def notify(self, message: str) -> None:
        self.display.notify(f"{self.folder.path.name}: {message}")

    def progress(self, progress: Progress) -> None:
        self.done = progress.step / max(1, progress.steps)


class Scheduler:
    def __init__(
        self, session: Session, packing: Packing, runs: Sequence[PendingRun], total: int, display: Display
    ) -> None:
        """`total` counts the runs that were finished before, too."""
        self._session, self._packing, self._total, self._display = session, packing, total, display
        for run in runs:
            run.alone = measures_time(run.experiment)
        self._waiting = deque(sorted(runs, key=lambda run: not run.alone))
        self._running: dict[Future[None], tuple[PendingRun, Allocation]] = {}
        self._ended = self._ended_before = total - len(runs)
        self._memory, self._cancel, self._start = Memory(), threading.Event(), time.monotonic()

    def carry_out(self, ended: Callable[[RunFolder], object]) -> None:
        """Calls `ended` for each run that has finished or failed, but never while a time is being measured."""
        unreported: list[RunFolder] = []
        with ThreadPoolExecutor(max(1, len(self._waiting))) as threads:
            try:
                while self._waiting or self._running:
                    self._start_runs(threads)
                    for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done:
                        run, _ = self._running.pop(future)
                        if self._conclude(run, future.exception()):
                            unreported.append(run.folder)
                    ahead = [run for run, _ in self._running.values()] or list(self._waiting)[:1]
                    while unreported and not any(measures_time(run.experiment) for run in ahead if run.alone):
                        ended(unreported.pop(0))
                    self._show()
            finally:
                self._cancel.set()

    def _start_runs(self, threads: ThreadPoolExecutor) -> None:
        while self._waiting:
            run, others = self._waiting[0], [other for other, _ in self._running.values()]
            taken = [allocation for _, allocation in self._running.values()]
            allocation = self._packing.allocate(run.experiment, run.alone, taken, len(self._waiting))
            training = sum(other.done > 0 for other in others)
            # `Memory` is asked even if the run must wait, since it learns from every call.
            fits = not self._packing.machine or self._memory.has_room(training, len(others) - training)
            if not fits or allocation is None:
                return
            for other in others:
                other.ran_beside_others = run.ran_beside_others = True
            arguments = run.experiment, run.data, run.folder, allocation.workers, run, self._cancel
            self._running[threads.submit(self._session.run, *arguments)] = self._waiting.popleft(), allocation

    def _conclude(self, run: PendingRun, error: BaseException | None) -> bool:
        """Reports how the run ended and returns True, unless the run gets another turn."""
        if isinstance(error, OutOfMemoryError) and run.ran_beside_others:
            run.notify("it ran out of memory beside other runs, and will go on alone.")
            self._waiting.append(PendingRun(run.experiment, run.data, run.folder, run.display, alone=True))
            return False
        self._ended += 1
        outcome = f"failed: {error}"
        if not error:
            summary = run.folder.read_summary()
            objective = Objective.of(summary)
            outcome = objective.show(objective.mean_in(summary))
        self._display.notify(f"[{self._ended}/{self._total}] {run.folder.path.name}  {outcome}")
        return True

    def _show(self) -> None:
        done = self._ended + sum(run.done for run, _ in self._running.values())
        line = f"{self._ended}/{self._total} runs done, {len(self._running)} running"
        if self._ended > self._ended_before:
            left = (self._total - done) * (time.monotonic() - self._start) / (done - self._ended_before)
            line += f", about {timedelta(seconds=round(left))} left"
        elif self._running:
            line += f", {done / self._total:.0%} of all steps"
        if self._running:
            self._display.show(line, done, self._total)
