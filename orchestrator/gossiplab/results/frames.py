"""Runs as pandas frames."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from gossiplab.paths import Folder
from gossiplab.results.curves import Curve, Measure, crossings, read_curve
from gossiplab.results.folders import Run, find_runs, flatten
from gossiplab.results.groups import group_runs, seed_of, telling_keys
from gossiplab_node.config.units import Share
from gossiplab_node.errors import InputError


def load(*folders: Folder) -> "Results":
    """The runs in these run and sweep folders. Their tables are read when first used."""
    return Results(find_runs(folders))


def read_target(accuracy: float | str) -> float:
    """From 0.88 or `88%`."""
    try:
        return TypeAdapter(Share).validate_python(accuracy)
    except ValidationError:
        raise InputError(f"the target `{accuracy}` is no accuracy; write it like 88% or 0.88") from None


def read_classes(run: Run) -> pd.DataFrame | None:
    """Reads classes.csv. Names stay text, even `007` or `NA`, and a class with no name goes by its number."""
    table = run.read("classes", dtype={"name": str}, keep_default_na=False)
    if table is not None and "name" not in table:
        table["name"] = table["class"].astype(str)
    return table


class Results:
    """Each frame begins with `folder`, `group`, the keys that tell the runs apart, and `seed`."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.groups = group_runs(runs)
        self.keys = telling_keys(self.groups)
        homes = {run: group for group in self.groups for run in group.runs}
        self._keys_of = {
            run: {"folder": str(run.path), "group": homes[run].name}
            | {key: homes[run].settings.get(key) for key in self.keys}
            | {"seed": seed_of(run)}
            for run in runs
        }
        self.finished = [run for run in runs if run.is_finished]
        self._curves: dict[tuple[Run, Measure], Curve | None] = {}

    def __len__(self) -> int:
        return len(self._keys_of)

    def __repr__(self) -> str:
        return f"Results(runs={len(self)}, finished={len(self.finished)}, groups={len(self.groups)})"

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json of the only run."""
        if len(self) > 1:
            raise InputError(f"these are {len(self)} runs, each with its own summary; use `.runs`")
        return self.groups[0].runs[0].summary

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, finished or not, with its summary."""
        rows = [
            keys | flatten(run.summary) | {"status": run.status} | keys for run, keys in self._keys_of.items()
        ]
        return pd.DataFrame(rows).drop(columns="format", errors="ignore")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics")

    @cached_property
    def average(self) -> pd.DataFrame:
        return self.table("average")

    @cached_property
    def links(self) -> pd.DataFrame:
        return self.table("links")

    @cached_property
    def classes(self) -> pd.DataFrame:
        return self.table("classes")

    @cached_property
    def pruning(self) -> pd.DataFrame:
        return self.table("pruning")

    def table(self, name: str, *, unfinished: bool = False) -> pd.DataFrame:
        """NAME.csv of the finished runs that have it; with `unfinished`, of the others too."""
        runs = self._keys_of if unfinished else self.finished
        read = {run: read_classes(run) if name == "classes" else run.read(name) for run in runs}
        frames = {run: frame for run, frame in read.items() if frame is not None}
        if not frames:
            return pd.DataFrame(columns=["folder", "group", *self.keys, "seed"])
        rows = pd.concat(frames.values(), ignore_index=True)
        keys = pd.DataFrame([self._keys_of[run] for run in frames])
        keys = keys.loc[keys.index.repeat([len(frame) for frame in frames.values()])]
        return keys.reset_index(drop=True).join(rows.drop(columns=keys.columns, errors="ignore"))

    def curve(self, run: Run, of: Measure) -> Curve | None:
        if (run, of) not in self._curves:
            self._curves[run, of] = read_curve(run, of) if run.is_finished else None
        return self._curves[run, of]

    def to_target(self, accuracy: float | str, of: Measure = "nodes") -> pd.DataFrame:
        """For each run, the `steps`, `bytes` and `seconds` until it has this accuracy and keeps it to the end.

        `first_steps`, `first_bytes` and `first_seconds` are the first crossing. All are NaN for a run that does
        not get there, or did not finish. `of` is the mean of the nodes' own models, or the averaged model.
        """
        if of not in get_args(Measure):
            raise InputError(f"`of` must be `nodes` or `average`, not `{of}`")
        target, rows = read_target(accuracy), []
        for run, keys in self._keys_of.items():
            costs = crossings(self.curve(run, of), target)
            rows.append(keys | {"status": run.status, "reached": not pd.isna(costs["steps"])} | costs)
        return pd.DataFrame(rows)
