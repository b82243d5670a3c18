"""Puts runs into a study. It uses only gossiplab's public functions and commands."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import gossiplab
from studies.sweeps import Point, StudyError, Sweep

# The columns that say where a run was, which may name paths, or that only `gossiplab.load` adds.
PLACES = r"^(folder|group|error|origin\..*|cluster\..*)$"
TIMES = r"seconds$|_ms$|speedup$"
SUMMED_OVER_NODES = r"bytes|rounds$"


def run_missing(file: Path, out: Path, *, times: bool, **options: Any) -> None:
    """Runs each point that is not stored, and stores it before the next one starts.

    Each point has a sweep folder of its own under `out`, so an interrupted run goes on from its checkpoint.
    """
    sweep = Sweep(file)
    missing = sweep.missing()
    print(f"{len(missing)} of {len(sweep.points)} points to run", flush=True)
    failures = 0
    for point in missing:
        folder = out.absolute() / file.stem / point.id
        failure = None
        try:
            # Paths in an override start at the current folder, and the point's paths start at the file.
            with contextlib.chdir(sweep.file.resolve().parent):
                gossiplab.sweep(sweep.file.resolve(), [_override(point)], out=folder, quiet=True, **options)
        except gossiplab.RunError as error:
            failure = error
        run = gossiplab.load(gossiplab.load(folder).runs["folder"].item())
        if _outcome(run):
            _store(sweep, point, run, times)
        else:
            print(f"The run in {folder} failed: {run.summary.get('error') or failure}", file=sys.stderr)
            failures += 1
    if failures:
        raise StudyError(
            f"{failures} of the runs failed and are not stored; the same command tries them again"
        )


def add_finished(file: Path, folder: Path, *, times: bool) -> None:
    """Stores each finished run in `folder` that has the experiment of a point which the study lacks."""
    sweep = Sweep(file)
    runs = [gossiplab.load(path) for path in gossiplab.load(folder).runs["folder"] if Path(path).exists()]
    finished = [run for run in runs if _outcome(run)]
    experiments = [_resolve(Path(run.runs["folder"].item(), "config.yaml")) for run in finished]
    added = 0
    for point in sweep.missing():
        if added == len(finished):
            break
        wanted = _resolve(sweep.file, _override(point))
        if wanted in experiments:
            _store(sweep, point, finished[experiments.index(wanted)], times)
            added += 1
    if not added:
        raise StudyError(f"{folder} has no finished run of a point that {file} lacks")
    print(f"Stored {added} of the {len(runs)} runs in {folder}")


def _override(point: Point) -> str:
    return f"sweep={json.dumps(point.section, ensure_ascii=False)}"


def _resolve(file: Path, *overrides: str) -> dict[str, Any]:
    """Returns the experiment with every default filled in, except `checkpoint`, which decides no figure."""
    file = file.resolve()
    command = [sys.executable, "-m", "gossiplab", "check", str(file), *overrides]
    done = subprocess.run(command, cwd=file.parent, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise StudyError(done.stderr.strip())
    return yaml.safe_load(done.stdout) | {"checkpoint": None}


def _outcome(run: gossiplab.Results) -> str | None:
    """Divergence is a result of the settings. Any other failure is not, and gives None."""
    if run.summary["status"] == "finished":
        return "finished"
    return "diverged" if "diverged" in (run.summary.get("error") or "") else None


def _store(sweep: Sweep, point: Point, run: gossiplab.Results, times: bool) -> None:
    tables = {
        "curves": _curve(run),
        "pruning": run.pruning.drop(columns=[*run.keys, "seed"]),
        "runs": run.runs.drop(columns=run.keys).assign(status=_outcome(run)),
    }
    for name, rows in tables.items():
        left_out = rows.filter(regex=PLACES if times else f"{PLACES}|{TIMES}")
        sweep.write(name, point, rows.drop(columns=left_out.columns))
    keys = " ".join(f"{key}={value}" for key, value in point.keys.items())
    print(_outcome(run), keys, flush=True)


def _curve(run: gossiplab.Results) -> pd.DataFrame:
    """Returns a row for each evaluation: the nodes' mean figures, and their bytes and rounds in total."""
    if run.metrics.empty:
        return pd.DataFrame()
    metrics = run.metrics.drop(columns=["folder", "group", *run.keys, "seed", "node"])
    steps = metrics.groupby("step")
    curve = steps.mean()
    summed = list(metrics.filter(regex=SUMMED_OVER_NODES))
    curve[summed] = steps[summed].sum()
    if not run.average.empty:
        average = run.average.set_index("step")
        curve = curve.join(average.filter(regex="accuracy|loss").add_suffix("_of_average"))
    means = curve.columns.drop(summed)
    curve[means] = curve[means].map(lambda value: float(f"{value:.7g}"))
    return curve.reset_index()
