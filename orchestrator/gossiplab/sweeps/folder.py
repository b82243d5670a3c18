"""A sweep folder: sweep.json, results.csv, report.html, and a run folder for each point that it ever had.

A run folder is found again by the fingerprint in its summary.json, never by its name. Nothing is deleted here.
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gossiplab.fingerprints import fingerprint, has_same_defaults
from gossiplab.loading import Point, dump_experiment
from gossiplab.runs import create_run, locked
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder

FORMAT = 1
NAME_BYTES = 100


@dataclass(frozen=True)
class Place:
    """A point, and the run folder that it has or will have."""

    keys: Mapping[str, Any]
    experiment: Experiment
    folder: RunFolder

    @property
    def state(self) -> str:
        """`new`, `finished`, `failed` or `interrupted`."""
        return state_of(self.folder)


def state_of(folder: RunFolder) -> str:
    """A folder is made as `interrupted`, and gets a runtime when its run first starts."""
    summary = folder.read_summary() if folder.summary.exists() else {"status": "interrupted"}
    return (
        "new" if summary["status"] == "interrupted" and "runtime" not in summary else str(summary["status"])
    )


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def index(self) -> Path:
        return self.path / "sweep.json"

    def read(self) -> dict[str, Any]:
        try:
            index: dict[str, Any] = json.loads(self.index.read_bytes())
        except ValueError as error:
            raise InputError(f"{self.index} is damaged: {error}") from None
        if index.get("format") != FORMAT:
            raise InputError(f"{self.path} has format {index.get('format')}; this version reads {FORMAT}")
        return index

    def update(self, **entries: Any) -> None:
        index = self.read() if self.index.exists() else {"format": FORMAT, "points": []}
        text = json.dumps(index | entries, indent=1, ensure_ascii=False) + "\n"
        write_atomically(self.index, text, durable=True)

    def runs(self) -> list[tuple[dict[str, Any], RunFolder]]:
        """The swept keys and the folder of each current point."""
        return [(point["keys"], RunFolder(self.path / point["folder"])) for point in self.read()["points"]]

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
        known: dict[str, list[RunFolder]] = defaultdict(list)
        for summary in sorted(self.path.glob("*/summary.json")):
            folder = RunFolder(summary.parent)
            known[folder.read_summary().get("fingerprint", "")].append(folder)
        taken = {path.name.casefold() for path in self.path.glob("*")}
        places = []
        for point, keys in zip(points, _telling_keys(points), strict=True):
            experiment = point.loaded.experiment
            mark = fingerprint(experiment)
            same = [folder for folder in known[mark] if has_same_defaults(folder.config, experiment)]
            stem = f"{folder_name(keys)}_{mark[:6]}"
            if same:
                folder = min(same, key=lambda twin: (state_of(twin) != "finished", twin.path.name != stem))
                known[mark].remove(folder)
            else:
                names = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
                taken.add(name := next(name for name in names if name not in taken))
                folder = RunFolder(self.path / name)
            places.append(Place(point.keys, experiment, folder))
        return places

    def adopt(self, name: str, places: Sequence[Place]) -> None:
        """Makes these the current points, each with a run folder that is ready to be resumed."""
        self.update(name=name)
        for place in places:
            if not place.folder.summary.exists():
                create_run(place.experiment, place.folder.path)
            elif place.state != "finished":  # the user's files may have moved
                write_atomically(place.folder.config, dump_experiment(place.experiment), durable=True)
        points = [{"folder": place.folder.path.name, "keys": place.keys} for place in places]
        if points != self.read()["points"]:
            for outdated in ("results.csv", "report.html"):
                (self.path / outdated).unlink(missing_ok=True)
            self.update(points=points)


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
