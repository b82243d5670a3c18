"""Runs as pandas frames."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args

import pandas as pd
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from gossiplab.paths import Folder
from gossiplab.results.curves import Curve, Measure, crossings, read_curve
from gossiplab.results.folders import Run, find_runs, flatten
from gossiplab.results.groups import group_runs, seed_of, telling_keys
from gossiplab_node.config.units import Share
from gossiplab_node.contract.objective import ACCURACY, Objective
from gossiplab_node.errors import InputError


def load(*folders: Folder) -> "Results":
    """Opens stored runs. Their tables are read when first used.

    Args:
        *folders: Run folders and sweep folders, in any mix. A run that is named twice counts once.

    Raises:
        InputError: If a folder is neither, or cannot be read.

    Example:
        >>> results = gossiplab.load("runs/my-sweep", "runs/one-more-run")
    """
    return Results(find_runs(folders))


def read_target(target: float | str, objective: Objective = ACCURACY) -> float:
    """Reads a share from 0.88 or `88%`, and any other objective's value from a plain number."""
    kind, example = (Share, "88% or 0.88") if objective.is_share else (FiniteFloat, "0.25")
    try:
        return TypeAdapter[float](kind).validate_python(target)
    except ValidationError:
        raise InputError(f"the target `{target}` is no {objective.name}; write it like {example}") from None


def read_classes(run: Run) -> pd.DataFrame | None:
    """Reads classes.csv. Names stay text, even `007` or `NA`, and a class with no name goes by its number."""
    table = run.read("classes", dtype={"name": str}, keep_default_na=False)
    if table is not None and "name" not in table:
        table["name"] = table["class"].astype(str)
    return table


class Results:
    """Runs as pandas frames. `gossiplab.run`, `gossiplab.sweep` and `gossiplab.load` return one.

    Each frame begins with `folder`, `group`, the keys that tell the runs apart, and `seed`. A group is the runs
    that differ only in their seed.

    Args:
        runs: The stored runs, finished or not.

    Example:
        >>> results = gossiplab.load("runs/my-sweep")
        >>> results.runs.groupby("group").bytes_sent.mean()
        >>> results.metrics.query("step == 1000")
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.groups = group_runs(runs)
        self.keys = telling_keys(self.groups)
        group_of = {run: group for group in self.groups for run in group.runs}
        self._keys_of = {
            run: {"folder": str(run.path), "group": group_of[run].name}
            | {key: group_of[run].settings.get(key) for key in self.keys}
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
        """The summary.json of the only run. With several runs it raises InputError; use `runs` then."""
        if len(self) > 1:
            raise InputError(f"these are {len(self)} runs, each with its own summary; use `.runs`")
        return self.groups[0].runs[0].summary

    @cached_property
    def objective(self) -> Objective:
        """What the runs are judged by. It raises InputError if they do not all have the same objective."""
        runs = self.finished or [run for run in self._keys_of if "objective" in run.summary]
        examples = {run.objective: run.path for run in runs}
        if len(examples) > 1:
            listed = ", ".join(f"{objective.column} in {path}" for objective, path in examples.items())
            raise InputError(
                f"runs with different objectives cannot be compared ({listed}); name each kind on its own"
            )
        return next(iter(examples), Objective.of({}))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, finished or not, with its summary. Nested keys are dotted."""
        rows = [
            keys | flatten(run.summary) | {"status": run.status} | keys for run, keys in self._keys_of.items()
        ]
        return pd.DataFrame(rows).drop(columns="format", errors="ignore")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each node and evaluation of each finished run."""
        return self.table("metrics")

    @cached_property
    def average(self) -> pd.DataFrame:
        """A row for each evaluation of each finished run's averaged model."""
        return self.table("average")

    @cached_property
    def links(self) -> pd.DataFrame:
        """A row for each directed link that carried a message, with its bytes."""
        return self.table("links")

    @cached_property
    def classes(self) -> pd.DataFrame:
        """A row for each node and class, with its training samples. A task without classes has no rows."""
        return self.table("classes")

    @cached_property
    def pruning(self) -> pd.DataFrame:
        """A row for each node and cell of each pruning study."""
        return self.table("pruning")

    def table(self, name: str, *, unfinished: bool = False) -> pd.DataFrame:
        """One CSV file of all the runs that have it, one below the other.

        Args:
            name: The file's name without `.csv`.
            unfinished: Whether to include what failed and interrupted runs have written.

        Example:
            >>> results.table("metrics", unfinished=True).groupby("folder").step.max()
        """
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
        """One run's figures at each evaluation, or None if it did not finish or has no such model.

        Args:
            run: One of these runs, such as `results.finished[0]`.
            of: `nodes` for the mean over the nodes' own models, or `average` for the averaged model.
        """
        if (run, of) not in self._curves:
            self._curves[run, of] = read_curve(run, of) if run.is_finished else None
        return self._curves[run, of]

    def to_target(self, accuracy: float | str, of: Measure = "nodes") -> pd.DataFrame:
        """For each run, the `steps`, `bytes` and `seconds` until it meets a target and keeps it to the end.

        `first_steps`, `first_bytes` and `first_seconds` are the costs of the first crossing. All are NaN for a
        run that does not get there, or did not finish.

        Args:
            accuracy: The target, which is a value of the runs' `objective` whatever their task: `"88%"` or 0.88
                for a share, and otherwise a plain number. Where lower is better, a run meets it from above.
            of: `nodes` for the mean over the nodes' own models, or `average` for the averaged model.

        Example:
            >>> results.to_target("88%").groupby("group")["bytes"].mean()
        """
        if of not in get_args(Measure):
            raise InputError(f"`of` must be `nodes` or `average`, not `{of}`")
        target, rows = read_target(accuracy, self.objective), []
        for run, keys in self._keys_of.items():
            costs = crossings(self.curve(run, of), target, self.objective)
            rows.append(keys | {"status": run.status, "reached": not pd.isna(costs["steps"])} | costs)
        return pd.DataFrame(rows)
