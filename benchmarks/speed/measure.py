"""Runs one command, ours or a baseline, and measures it."""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from gossiplab.datasets import prepare_data
from gossiplab_node.config.data import DataConfig

HERE = Path(__file__).resolve().parent
FLOWER_PYTHON = Path(sys.prefix, "flower/bin/python")
"""`make bench` installs it."""


@dataclass
class Outcome:
    seconds: float
    cpu_seconds: float
    mib: float
    """The peak sum of PSS over the command's processes, if it was sampled."""
    figures: dict[str, Any] = field(default_factory=dict)
    """A run's summary, or a baseline's last line of output."""
    metrics: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Command:
    """Each figure is taken when it is first asked for. Sampling memory costs time, so that is a run of its own."""

    arguments: Callable[[Path], list[object]]
    """Given the folder for its results."""
    python: Path = Path(sys.executable)

    @cached_property
    def timed(self) -> Outcome:
        return self._run(sample=False)

    @cached_property
    def sampled(self) -> Outcome:
        return self._run(sample=True)

    @property
    def train_seconds(self) -> float:
        return self.timed.figures["train_seconds"]

    def _run(self, sample: bool) -> Outcome:
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as output:
            command = [str(self.python), *map(str, self.arguments(Path(out)))]
            start, spent, peak = time.perf_counter(), _cpu_seconds(), 0
            process = subprocess.Popen(
                command, stdout=output, cwd=HERE, env=os.environ | {"OMP_NUM_THREADS": "1"}
            )
            while sample and process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    root = psutil.Process(process.pid)
                    peak = max(peak, sum(p.memory_full_info().pss for p in [root, *root.children(True)]))
                time.sleep(0.1)
            if process.wait():
                sys.exit(f"{command} failed")
            outcome = Outcome(time.perf_counter() - start, _cpu_seconds() - spent, peak / 2**20)
            output.seek(0)
            if (summary := Path(out, "summary.json")).exists():
                outcome.figures = json.loads(summary.read_text())
                outcome.metrics = list(csv.DictReader(Path(out, "metrics.csv").read_text().splitlines()))
            elif (last := output.read().rstrip().rpartition("\n")[2]).startswith("{"):
                outcome.figures = json.loads(last)
            return outcome


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def data(name: str) -> Path:
    return prepare_data(DataConfig(name=name))


def baseline(script: str, *arguments: object) -> Command:
    return Command(lambda _: [script, *arguments])


def gossiplab(*arguments: object) -> Command:
    """`{out}` in an argument stands for the folder."""
    return Command(lambda out: ["-m", "gossiplab", *(str(a).replace("{out}", str(out)) for a in arguments)])


def ours(
    *overrides: str, workers: int | None = None, runtime: str = "local", command: str = "run"
) -> Command:
    options = ["--runtime", runtime, *(["--workers", workers] if workers else [])]
    return gossiplab(command, "base.yaml", *overrides, *options, "--out", "{out}")


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1}f}{unit if unit == '%' else ' ' + unit}"


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    for part in [header, ["---"] * len(header)], rows:
        for cells in part:
            print("|", " | ".join(cells), "|", flush=True)
