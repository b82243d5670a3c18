"""A sweep folder: sweep.json, results.csv, report.html, and a run folder for each point that it ever had.

A run folder is found again by the fingerprint in its summary.json, never by its name. Nothing is deleted here.
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gossiplab.fingerprints import fingerprint, has_same_defaults
from gossiplab.loading import Point, dump_experiment
from gossiplab.pruned.study import revise_study
from gossiplab.report import PAGE
from gossiplab.run_state import state_of
from gossiplab.runs import create_run, locked
from gossiplab.sweeps.index import FORMAT, INDEX, read_index, read_points
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder
from gossiplab_node.service.cells import CellBook

NAME_BYTES = 100


@dataclass(frozen=True)
class Place:
    """A point, and the run folder that it has or will have."""

    keys: Mapping[str, Any]
    experiment: Experiment
    folder: RunFolder

    @property
    def state(self) -> str:
        """`not started`, `finished`, `failed` or `interrupted`."""
        state = state_of(self.folder)
        lacks_cells = state == "finished" and CellBook(self.folder, self.experiment).unfinished()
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
        with locked(self.path):
            yield

    def place(self, points: Sequence[Point]) -> list[Place]:
        """Gives each point the folder that already has its experiment, or else a free name. Writes nothing."""
        experiments = [point.loaded.experiment for point in points]
        marks = [fingerprint(experiment) for experiment in experiments]
        found = self._find(experiments, marks)
        taken = {path.name.casefold() for path in self.path.glob("*")}
        for index, keys in enumerate(_telling_keys(points)):
            if index not in found:
                stem = f"{folder_name(keys)}_{marks[index][:6]}"
                names = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
                taken.add(name := next(name for name in names if name not in taken))
                found[index] = RunFolder(self.path / name)
        return [Place(point.keys, experiments[index], found[index]) for index, point in enumerate(points)]

    def _find(self, experiments: Sequence[Experiment], marks: Sequence[str]) -> dict[int, RunFolder]:
        """The folders that hold these experiments. One with other pruning cells goes to a point that has none."""
        folders = [RunFolder(summary.parent) for summary in sorted(self.path.glob("*/summary.json"))]
        known: dict[str, dict[RunFolder, Any]] = {mark: {} for mark in marks}
        for folder in sorted(folders, key=lambda folder: state_of(folder) != "finished"):
            if (mark := folder.read_summary().get("fingerprint")) in known:
                known[mark][folder] = _read_config(folder)
        found: dict[int, RunFolder] = {}
        for any_study, (index, experiment) in itertools.product((False, True), enumerate(experiments)):
            if index in found:
                continue
            for folder, stored in known[marks[index]].items():
                suits = any_study or stored.get("pruning") == experiment.dump().get("pruning")
                if suits and has_same_defaults(stored, experiment):
                    found[index] = folder
                    del known[marks[index]][folder]
                    break
        return found

    def adopt(self, name: str, places: Sequence[Place]) -> None:
        """Makes these the current points, each with a run folder that is ready to be resumed."""
        self.update(name=name)
        for place in places:
            if not place.folder.summary.exists():
                create_run(place.experiment, place.folder.path)
                continue
            with locked(place.folder.path):
                revise_study(place.folder, place.experiment)
                # The user's files may have moved. A finished run follows, to stay in one group with later seeds.
                if place.folder.config.read_bytes() != (config := dump_experiment(place.experiment).encode()):
                    write_atomically(place.folder.config, config, durable=True)
        points = [{"folder": place.folder.path.name, "keys": place.keys} for place in places]
        if points != self.read()["points"]:
            for outdated in ("results.csv", PAGE):
                (self.path / outdated).unlink(missing_ok=True)
            self.update(points=points)


def _read_config(folder: RunFolder) -> dict[str, Any]:
    """As plain data, since the files that it names may have moved."""
    with suppress(yaml.YAMLError):
        if isinstance(config := yaml.safe_load(folder.config.read_bytes()), dict):
            return config
    raise InputError(f"{folder.config} is damaged; move its folder away, and its point runs again")


def _telling_keys(points: Sequence[Point]) -> Iterator[dict[str, Any]]:
    """Each point's keys, without those that its label stands for."""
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
    """Such as `algorithm-sparq_seed-0`: safe in a shell, and on a disk that ignores case."""
    words = (
        str(value) if key == "label" else f"{key.removesuffix('.name').rpartition('.')[2]}-{value}"
        for key, value in keys.items()
    )
    name = "_".join(re.sub(r"[^\w.]+", "-", word).strip("-") for word in words).casefold()
    return name.encode()[:NAME_BYTES].decode(errors="ignore").strip("._-") or "run"
