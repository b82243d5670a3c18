"""Runs one command, ours or a baseline, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
FLOWER_PYTHON = Path(sys.prefix, "flower/bin/python")
"""`make bench` installs it."""


@dataclass
class Command:
    """Each figure is taken when it is first asked for. Sampling memory costs time, so that is a run of its own."""

    arguments: Callable[[Path], list[object]]
    """Given the folder for its results."""
    python: Path = Path(sys.executable)

    def _start(self, out: Path) -> subprocess.Popen[str]:
        command = [str(self.python), *map(str, self.arguments(out))]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=HERE, env=environment)

    @cached_property
    def times(self) -> tuple[float, float]:
        """Seconds of training, and of the whole command."""
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            with self._start(Path(out)) as process:
                output, _ = process.communicate()
            wall = time.perf_counter() - start
            if process.returncode:
                sys.exit(f"{process.args} failed")
            summary = Path(out, "summary.json")
            figures = json.loads(summary.read_text() if summary.exists() else output.splitlines()[-1])
            return figures["train_seconds"], wall

    @cached_property
    def mib(self) -> float:
        """The peak sum of PSS over the command's processes."""
        peak = 0
        with tempfile.TemporaryDirectory() as out, self._start(Path(out)) as process:
            root = psutil.Process(process.pid)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(p.memory_full_info().pss for p in [root, *root.children(True)]))
                time.sleep(0.1)
        if process.returncode:
            sys.exit(f"{process.args} failed")
        return peak / 2**20


def baseline(script: str, *arguments: object) -> Command:
    return Command(lambda _: [script, *arguments])


def ours(*overrides: str, workers: int | None = None) -> Command:
    options = ["--runtime", "local", *(["--workers", workers] if workers else [])]
    return Command(lambda out: ["-m", "gossiplab", "run", "base.yaml", *overrides, *options, "--out", out])
