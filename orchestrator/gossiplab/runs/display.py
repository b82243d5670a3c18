"""What a run shows in the terminal: live progress, or plain lines when the output is a pipe or a file."""

import sys
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from gossiplab.runs.supervisor import Progress
from gossiplab_node.contract.objective import Objective

PLAIN_SECONDS = 5
"""The least time between plain lines. It grows to a tenth of the time so far, so that a log stays short."""


class Display:
    """The `Observer` that prints a run's notices and progress."""

    def __init__(self, quiet: bool = False) -> None:
        # A notebook's kernel sets FORCE_COLOR, but cannot move a cursor.
        self._console = Console(
            quiet=quiet,
            force_terminal=sys.stdout.isatty(),
            force_jupyter=False,
            markup=False,
            highlight=False,
            emoji=False,
            soft_wrap=True,
        )
        columns = BarColumn(bar_width=12), TextColumn("{task.description}", markup=False)
        self._bar = Bar(*columns, console=self._console, transient=True, auto_refresh=False)
        self._task = self._bar.add_task("starting", total=None)
        self._first_time = self._first_step = 0.0
        self._start = self._next_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def notify(self, message: str) -> None:
        self._console.print(message)

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if not 0 < self._first_step <= progress.step:  # the pace is measured anew after a restart
            self._first_time, self._first_step = now, progress.step
        parts = [f"step {progress.step:.0f}/{progress.steps}"]
        if progress.objective:
            score = progress.objective.show(progress.score, decimals=1)
            parts += [f"loss {progress.loss:.3f}", f"{progress.objective.column} {score}"]
        parts.append(f"sent {decimal(progress.bytes_sent)}")
        if progress.step > self._first_step:
            pace = (now - self._first_time) / (progress.step - self._first_step)
            parts.append(f"{timedelta(seconds=round(pace * (progress.steps - progress.step)))} left")
        self.show("  ".join(parts), progress.step, progress.steps)

    def show(self, line: str, done: float, total: float) -> None:
        now = time.monotonic()
        if self._console.is_terminal:
            self._bar.start()
            self._bar.update(self._task, description=line, completed=done, total=total, refresh=True)
        elif now >= self._next_line:
            self._next_line = now + max(PLAIN_SECONDS, (now - self._start) / 10)
            self.notify(line)


def summary_lines(summary: Mapping[str, Any]) -> str:
    objective = Objective.of(summary)
    spread, average = summary[f"{objective.column}_spread"], summary[f"{objective.column}_of_average"]
    own = f"{objective.describe(objective.mean_in(summary))} ± {objective.show(spread)} (spread over nodes)"
    rows = {"Nodes' own models": own}
    if average is not None:
        rows["Averaged model"] = objective.describe(average)
    rows["Sent"] = f"{decimal(summary['bytes_sent'])}, of which payload {decimal(summary['payload_bytes'])}"
    clock = " on the virtual clock" if summary["clock"] == "virtual" else ""
    rows["Time"] = f"{summary['seconds']:.1f} s; training {summary['train_seconds']:.1f} s{clock}"
    title = (
        f"Finished {summary['steps']:,} steps on {summary['nodes']:,} nodes ({summary['runtime']} runtime)"
    )
    return "\n".join([title, *(f"  {name:<19}{value}" for name, value in rows.items())])
