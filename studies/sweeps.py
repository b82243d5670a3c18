"""A study's sweep file as a list of points, and the tables that are stored for those points.

The tables of studies/NAME/SWEEP.yaml are CSV files in studies/NAME/results/SWEEP/. Their rows begin with the
point's `id`. A point counts as stored once it has a row in runs.csv, so that table is written last.
"""

import hashlib
import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml


class StudyError(Exception):
    """A mistake that the person who gave the command can correct."""


@dataclass(frozen=True)
class Point:
    """One run of a sweep."""

    id: str
    """A hash of all that the file says about the run, except its label."""
    keys: dict[str, Any]
    """The case's label and keys, and the point's value on each axis of the grids."""
    section: dict[str, Any]
    """A `sweep` section that holds this point alone."""


class Sweep:
    """A sweep file in a study's folder. It may be a link to a shipped sweep."""

    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise StudyError(f"{file} is not a file; name a sweep file in a study's folder")
        if not file.with_name("README.md").is_file():
            raise StudyError(f"{file} is not in a study's folder, which has a README.md; link to it from one")
        self.file = file.absolute()
        self.results = self.file.parent / "results" / file.stem
        try:
            self.points = _list_points(yaml.safe_load(file.read_bytes()))
        except (yaml.YAMLError, StudyError) as error:
            raise StudyError(f"{file}: {error}") from None

    def read(self, table: str) -> pd.DataFrame:
        """Returns the stored rows of the present points in the sweep's order, each after its point's keys."""
        points = pd.DataFrame([{"id": point.id} | point.keys for point in self.points])
        rows = self._read_file(table, dtype={"id": str})
        repeated = rows.columns.intersection(points.columns).drop("id")
        return points.drop(columns=repeated).merge(rows, on="id")

    def missing(self) -> list[Point]:
        stored = set(self.read("runs")["id"])
        return [point for point in self.points if point.id not in stored]

    def write(self, table: str, point: Point, rows: pd.DataFrame) -> None:
        """Replaces the point's rows in the table. The other rows keep their text."""
        old = self._read_file(table, dtype=str, keep_default_na=False)
        if rows.empty and point.id not in set(old["id"]):
            return
        new = rows.astype(object).assign(id=point.id)
        self.results.mkdir(parents=True, exist_ok=True)
        draft = self.results / f".{table}.draft"
        pd.concat([old[old["id"] != point.id], new]).to_csv(draft, index=False, lineterminator="\n")
        draft.replace(self.results / f"{table}.csv")

    def _read_file(self, table: str, **options: Any) -> pd.DataFrame:
        path = self.results / f"{table}.csv"
        return pd.read_csv(path, **options) if path.exists() else pd.DataFrame({"id": []}, dtype=str)


def _list_points(config: dict[str, Any]) -> list[Point]:
    base = dict(config)
    sweep = base.pop("sweep", {})
    if not sweep.keys() <= {"grid", "cases"}:
        raise StudyError("`sweep` takes only `grid` and `cases`")
    points: dict[str, Point] = {}
    for case in sweep.get("cases", [{}]):
        own_grid = case.get("grid", {})
        shared_grid = {key: axis for key, axis in sweep.get("grid", {}).items() if key not in case | own_grid}
        settings = {key: value for key, value in case.items() if key not in ("label", "grid")}
        label = {"label": case["label"]} if "label" in case else {}
        for shared, own in itertools.product(_combinations(shared_grid), _combinations(own_grid)):
            text = json.dumps([base, shared, settings, own], sort_keys=True)
            digest = hashlib.sha256(text.encode()).hexdigest()[:10]
            section = {"grid": _as_grid(shared), "cases": [case | {"grid": _as_grid(own)}]}
            points.setdefault(digest, Point(digest, label | shared | settings | own, section))
    return list(points.values())


def _combinations(grid: dict[str, Any]) -> list[dict[str, Any]]:
    for key, axis in grid.items():
        if not isinstance(axis, list):
            raise StudyError(f"`{key}` in a study's grid must be a list, as in `train.steps: [100, 200]`")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _as_grid(values: dict[str, Any]) -> dict[str, list[Any]]:
    return {key: [value] for key, value in values.items()}
