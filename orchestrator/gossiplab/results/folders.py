"""Finds the runs in run and sweep folders. Nothing outside those folders is read."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gossiplab.paths import Folder, expanded
from gossiplab.stored.experiment import read_plain_config
from gossiplab.stored.first_release import release_revisions
from gossiplab.stored.state import NOT_STARTED, state_in
from gossiplab.stored.sweep_index import INDEX, read_points
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError


@dataclass(eq=False)
class Run:
    """A stored run, whose tables are read on demand."""

    path: Path
    summary: dict[str, Any]
    config: dict[str, Any]
    """config.yaml as plain data. It is not validated, since the files that it names may be gone."""
    swept: dict[str, Any] = field(default_factory=dict)
    """What the sweep set for this run, and its case's `label`."""

    @property
    def status(self) -> str:
        return state_in(self.summary)

    @property
    def is_finished(self) -> bool:
        return self.status == "finished"

    @property
    def objective(self) -> Objective:
        return Objective.of(self.summary)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The experiment by dotted key. A list is one value, as text, and an empty one is left out."""
        return flatten(self.config)

    @cached_property
    def revisions(self) -> dict[str, Any]:
        if "revisions" in self.summary:
            return dict(self.summary["revisions"])
        with suppress(ValueError):
            if self.config:
                experiment = Experiment.model_validate(self.config)
                return release_revisions(experiment, self.summary, self.summary.get("steps_per_epoch"))
        return {}

    def read(self, table: str, **options: Any) -> pd.DataFrame | None:
        """One of the run's CSV files, if it has it."""
        path = RunFolder(self.path).table(table)
        try:
            frame: pd.DataFrame = pd.read_csv(path, **options)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from None
        return frame


def flatten(mapping: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in mapping.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{above}{key}.")
        elif not isinstance(value, list):
            flat[f"{above}{key}"] = value
        elif value:
            flat[f"{above}{key}"] = json.dumps(value, ensure_ascii=False, default=str)
    return flat


def find_runs(folders: Iterable[Folder]) -> list[Run]:
    """A run that is named twice counts once, with what its sweep set for it."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        for run in _runs_in(expanded(folder)):
            if run.swept or run.path.resolve() not in runs:
                runs[run.path.resolve()] = run
    if not runs:
        raise InputError("there is no run to read; name a run folder or a sweep folder")
    return list(runs.values())


def _runs_in(path: Path) -> Iterator[Run]:
    if (path / INDEX).exists():
        yield from _sweep_runs(path)
    elif RunFolder(path).summary.exists():
        yield _read_run(path)
    elif path.is_dir():
        hint = f"; for the runs inside it, write {path / '*'}" if any(path.glob("*/summary.json")) else ""
        raise InputError(f"{path} is no run or sweep folder: it has no summary.json or sweep.json{hint}")
    else:
        raise InputError(f"{path} {'is not a folder' if path.exists() else 'does not exist'}")


def _read_run(path: Path) -> Run:
    folder = RunFolder(path)
    return Run(path, folder.read_summary(), read_plain_config(folder))


def _sweep_runs(path: Path) -> Iterator[Run]:
    for keys, folder in read_points(path):
        try:
            exists = folder.summary.exists()
            run = _read_run(folder.path) if exists else Run(folder.path, {"status": NOT_STARTED}, {})
        except InputError as error:  # one bad folder does not hide the others
            run = Run(folder.path, {"status": "damaged", "error": str(error)}, {})
        run.swept = keys
        yield run
