"""A sweep folder: sweep.json, results.csv, report.html, and a run folder for each point that it ever had.

A run folder is found again by the settings, code and revisions that it records. Nothing is deleted here.
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from gossiplab.configfile import Point
from gossiplab.report import PAGE
from gossiplab.runs.folder import create_run, locked
from gossiplab.runs.study import revise_study
from gossiplab.source.mending import failed_in_metric, is_unchanged, trains_alike
from gossiplab.source.traces import present_code
from gossiplab.stored.experiment import (
    data_of,
    read_config,
    read_plain_config,
    rewrite_config,
    steps_per_epoch,
)
from gossiplab.stored.fingerprints import fingerprint, has_same_defaults, with_code
from gossiplab.stored.first_release import fingerprinted_files, release_digest, release_revisions
from gossiplab.stored.revisions import present_revisions
from gossiplab.stored.state import NOT_STARTED, state_in, state_of
from gossiplab.stored.sweep_index import FORMAT, INDEX, read_index, read_points
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.usercode import Code, worker_plugins
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import split_plugin

NAME_BYTES = 100
DAMAGED = "damaged"


@dataclass(frozen=True)
class PointRun:
    """A point, and the run folder that it has or will have."""

    keys: Mapping[str, Any]
    experiment: Experiment
    data: Path
    folder: RunFolder
    code: Code = field(compare=False)

    @property
    def state(self) -> str:
        """It is `not started`, `finished`, `failed` or `interrupted`."""
        state = state_of(self.folder)
        lacks_cells = state == "finished" and CellStore(self.folder, self.experiment).unfinished()
        return "interrupted" if lacks_cells else state


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def index(self) -> Path:
        return self.path / INDEX

    def read(self) -> dict[str, Any]:
        return read_index(self.path)

    def update(self, **entries: Any) -> None:
        index = self.read() if self.index.exists() else {"format": FORMAT, "points": []}
        text = json.dumps(index | entries, indent=1, ensure_ascii=False) + "\n"
        write_atomically(self.index, text, durable=True)

    def runs(self) -> list[tuple[dict[str, Any], RunFolder]]:
        return read_points(self.path)

    def write_table(self) -> None:
        """Writes results.csv, with a row for each current point."""
        import pandas as pd  # a dry run does not need it

        from gossiplab.report.tables import to_csv

        runs = self.runs()
        swept = dict.fromkeys(key for keys, _ in runs for key in keys)
        rows = []
        for keys, folder in runs:
            summary = summary_of(folder)
            figures = {key: value for key, value in summary.items() if not isinstance(value, dict | list)}
            figures.pop("format", None)
            rows.append(swept | {"folder": folder.path.name} | figures | {"status": state_in(summary)} | keys)
        # As objects, whole numbers stay whole in a column that has gaps.
        write_atomically(self.path / "results.csv", to_csv(pd.DataFrame(rows, dtype=object)))

    def require_ours(self) -> None:
        if self.index.exists():
            self.read()
        elif self.path.exists() and (
            not self.path.is_dir() or any(not entry.name.startswith(".") for entry in self.path.iterdir())
        ):
            raise InputError(f"{self.path} is neither a sweep folder nor empty; choose another --out")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Makes the folder if need be, and keeps other commands out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.index.exists():
            self.path.chmod(0o700)
        with locked(self.path):
            yield

    def assign_folders(self, points: Sequence[Point]) -> list[PointRun]:
        """Gives each point the folder that already has its experiment, or else a free name. Writes nothing."""
        wanted = [_Wanted(point.loaded.experiment) for point in points]
        found = self._find(wanted)
        taken = {path.name.casefold() for path in self.path.glob("*")}
        for index, keys in enumerate(_distinguishing_keys(points)):
            if index not in found:
                mark = with_code(wanted[index].settings, wanted[index].code.digests())
                found[index] = self._free_folder(f"{folder_name(keys)}_{mark[:6]}", taken)
        return [
            PointRun(points[index].keys, run.experiment, run.data, found[index], run.code)
            for index, run in enumerate(wanted)
        ]

    def _free_folder(self, stem: str, taken: set[str]) -> RunFolder:
        names = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
        name = next(name for name in names if name not in taken)
        taken.add(name)
        return RunFolder(self.path / name)

    def _find(self, wanted: Sequence["_Wanted"]) -> dict[int, RunFolder]:
        """Returns the folders that hold these runs, by the runs' indices.

        A folder with other pruning cells is given only to a run for which none has the very same cells.
        """
        folders = [RunFolder(summary.parent) for summary in sorted(self.path.glob("*/summary.json"))]
        summaries = {folder: summary_of(folder) for folder in folders}
        by_fingerprint: dict[str | None, list[RunFolder]] = defaultdict(list)
        for folder, summary in summaries.items():
            if summary["status"] != DAMAGED:
                settings = summary.get("origin", {}).get("settings") or summary.get("fingerprint")
                by_fingerprint[settings].append(folder)
        has_release_runs = any("origin" not in summary for summary in summaries.values())
        suitable = []
        for run in wanted:
            marks = {run.settings}
            if has_release_runs:
                marks.add(fingerprint(run.as_released(), None, release_digest))
            alike = [folder for mark in sorted(marks) for folder in by_fingerprint[mark]]
            alike.sort(key=lambda folder: summaries[folder]["status"] != "finished")
            suitable.append([folder for folder in alike if run.is_in(folder, summaries[folder])])
        found: dict[int, RunFolder] = {}
        for any_study, (index, run) in itertools.product((False, True), enumerate(wanted)):
            for folder in suitable[index]:
                if index in found or folder in found.values():
                    continue
                pruning = run.experiment.dump().get("pruning")
                if any_study or read_plain_config(folder).get("pruning") == pruning:
                    found[index] = folder
        return found

    def adopt(self, name: str, runs: Sequence[PointRun]) -> None:
        """Makes these the current points, each with a run folder that is ready to be resumed."""
        self.update(name=name)
        for run in runs:
            if not run.folder.summary.exists():
                create_run(run.experiment, run.folder.path, run.code)
                continue
            with locked(run.folder.path):
                revise_study(run.folder, run.experiment)
                # The user's files may have moved. A finished run follows, to stay in one group with later seeds.
                rewrite_config(run.folder, run.experiment)
                if run.state == NOT_STARTED:
                    run.code.write(run.folder.code)
        points = [{"folder": run.folder.path.name, "keys": run.keys} for run in runs]
        if points != self.read()["points"]:
            for outdated in ("results.csv", PAGE):
                (self.path / outdated).unlink(missing_ok=True)
            self.update(points=points)

    def replace_damaged(self) -> None:
        """Gives a new folder to each point whose summary.json is damaged, if its config.yaml can be read."""
        points, taken = self.read()["points"], {path.name.casefold() for path in self.path.glob("*")}
        for point in points:
            folder = RunFolder(self.path / point["folder"])
            if summary_of(folder)["status"] == DAMAGED:
                with suppress(InputError):  # it is told with the runs that failed
                    experiment = read_config(folder)
                    fresh = self._free_folder(folder.path.name, taken)
                    create_run(experiment, fresh.path, Code.open(folder.code, experiment))
                    point["folder"] = fresh.path.name
                    self.update(points=points)


def summary_of(folder: RunFolder) -> dict[str, Any]:
    """Returns a run's summary. If that or its config.yaml cannot be read, it has only a `status` and an `error`."""
    try:
        summary = folder.read_summary()
        _require_whole_config(folder, folder.config.read_bytes())
    except (InputError, FileNotFoundError) as error:
        return {"status": DAMAGED, "error": str(error)}
    return summary if "status" in summary else {"status": DAMAGED, "error": f"{folder.summary} has no status"}


@lru_cache(1 << 14)
def _require_whole_config(folder: RunFolder, content: bytes) -> None:
    """Parses each content once, since results.csv is written again after every run."""
    read_plain_config(folder)


class _Wanted:
    """The run that a point asks for."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.data = experiment, data_of(experiment)
        self.settings = fingerprint(experiment, None if experiment.data.is_built_in else self.data)
        self.code = present_code(experiment, self.data)
        self._revisions = present_revisions(experiment)

    def is_in(self, folder: RunFolder, summary: Mapping[str, Any]) -> bool:
        """Says whether a folder with the fingerprint of these settings also has these defaults, revisions and code."""
        if "origin" not in summary:
            return self._is_in_release_folder(folder, summary)
        if summary["revisions"] != self._revisions or not has_same_defaults(
            read_plain_config(folder), self.experiment
        ):
            return False
        try:
            kept = Code.open(folder.code, self.experiment) or Code([], {})
        except InputError:
            return False
        if failed_in_metric(summary) and trains_alike(kept, self.code, self.experiment):
            return True
        return is_unchanged(kept, self.code)

    def as_released(self) -> Experiment:
        """The experiment with its evaluations in steps, as version 0.1.0 always had them."""
        train = self.experiment.train
        if train.eval_every == "auto":
            length = self.experiment.length(steps_per_epoch(self.experiment, self.data))
            train = train.model_copy(update={"eval_every": length.eval_every})
        return self.experiment.model_copy(update={"train": train})

    def _is_in_release_folder(self, folder: RunFolder, summary: Mapping[str, Any]) -> bool:
        """Version 0.1.0 fingerprinted only the modules beside a plug-in, so no other may have been imported."""
        plugins = [split_plugin(plugin)[0] for plugin in worker_plugins(self.experiment)]
        covered = {file for plugin in plugins for file in fingerprinted_files(plugin)}
        imported = [self.code.modules[key] for key in self.code.imported]
        revisions = release_revisions(self.experiment, summary, steps_per_epoch(self.experiment, self.data))
        return (
            revisions == self._revisions
            and all(source.file in covered or not source.text for source in imported)
            and has_same_defaults(read_plain_config(folder), self.as_released())
        )


def _distinguishing_keys(points: Sequence[Point]) -> Iterator[dict[str, Any]]:
    """Yields each point's keys, without those that its label stands for."""
    values: dict[tuple[object, str], set[object]] = defaultdict(set)
    for point in points:
        for key, value in point.keys.items():
            values[point.keys.get("label"), key].add(value)
    for point in points:
        label = point.keys.get("label")
        yield {
            key: value
            for key, value in point.keys.items()
            if label is None or key in ("label", "seed") or len(values[label, key]) > 1
        }


def folder_name(keys: Mapping[str, Any]) -> str:
    """Returns a name such as `algorithm-sparq_seed-0`, which is safe in a shell and on a disk that ignores case."""
    words = (
        str(value) if key == "label" else f"{key.removesuffix('.name').rpartition('.')[2]}-{value}"
        for key, value in keys.items()
    )
    name = "_".join(re.sub(r"[^\w.]+", "-", word).strip("-") for word in words).casefold()
    return name.encode()[:NAME_BYTES].decode(errors="ignore").strip("._-") or "run"
