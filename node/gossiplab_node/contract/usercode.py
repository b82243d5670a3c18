"""A run's copy of the user's code, from which its plug-ins are loaded.

A module is served under the path that it had, so `__file__` still leads to the files beside it. In the copy,
the plug-ins of the experiment's first folder are `0/my.py`, and a module that they import is `0/imports/NAME.py`.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import Source, Sources, split_plugin

INDEX = "index.json"
DRAFT = ".code"
MENDED = "mended"
"""A second copy inside the first, from which the metrics alone are loaded."""
LATE = ".late"
"""A file with this suffix says that a worker imported a module which was not imported before the run."""


def worker_plugins(experiment: Experiment) -> list[str]:
    """The plug-ins that workers call. The data's own function has run before them."""
    return [plugin for plugin in experiment.plugins() if plugin != experiment.data.name]


def plugin_folders(plugins: Iterable[str]) -> list[Path]:
    return list(dict.fromkeys(split_plugin(plugin)[0].parent for plugin in plugins))


def module_key(number: int, name: str) -> str:
    """The path in the copy of a module that the plug-ins of the folder with this number import."""
    return f"{number}{name}" if name.startswith("/") else f"{number}/imports/{name}.py"


class Code(Sources):
    """The text of the user's modules that one run uses.

    Args:
        folders: The folders of the experiment's plug-ins, whose places in this list are their numbers in the copy.
        modules: Each module by its path in the copy.
        imported: The paths of the modules that Python has imported. The others are kept in case it does so later.
        for_metrics: The paths of the imported modules that only the metrics need.
    """

    def __init__(
        self,
        folders: list[Path],
        modules: Mapping[str, Source],
        imported: Iterable[str] = (),
        for_metrics: Iterable[str] = (),
    ) -> None:
        super().__init__()
        self.folders, self.modules = folders, dict(modules)
        self.imported = set(imported)
        self.for_metrics = set(for_metrics)
        self.mended: Code | None = None
        self._metrics: set[str] = set()
        self._taken = time.time()
        self._home: Path | None = None

    def write(self, home: Path) -> None:
        """Writes a whole new copy, and then puts it in the place of `home`. Without plug-ins it writes nothing."""
        if not self.modules:
            return
        draft = home.with_name(DRAFT)
        shutil.rmtree(draft, ignore_errors=True)
        for key, source in self.modules.items():
            write_atomically(draft / key, source.text, durable=True)
        index = {
            "taken": self._taken,
            "folders": [str(folder) for folder in self.folders],
            "files": {key: str(source.file) for key, source in self.modules.items()},
            "imported": sorted(self.imported),
            "for_metrics": sorted(self.for_metrics),
        }
        write_atomically(draft / INDEX, json.dumps(index, indent=1), durable=True)
        shutil.rmtree(home, ignore_errors=True)
        draft.rename(home)

    @classmethod
    def open(cls, home: Path, experiment: Experiment, *, records: bool = False) -> Self | None:
        """The copy in `home`, if there is one. With `records`, modules that are imported late are added to it."""
        if not (home / INDEX).exists():
            return None
        folders = plugin_folders(worker_plugins(experiment))
        try:
            index = json.loads((home / INDEX).read_bytes())
            late = {
                path.relative_to(home).as_posix().removesuffix(LATE): os.fsdecode(path.read_bytes())
                for path in home.glob(f"[0-9]*/imports/*{LATE}")
            }
            modules = {}
            for key, file in (late | index["files"]).items():
                number = int(key.partition("/")[0])
                moved = moved_along(Path(file), Path(index["folders"][number]), folders[number])
                modules[key] = Source(moved, (home / key).read_bytes())
            code = cls(folders, modules, [*index["imported"], *late], index["for_metrics"])
            code._taken = index["taken"]
        except (FileNotFoundError, ValueError, LookupError) as error:
            raise InputError(f"the run's copy of your code in {home} is damaged: {error}") from None
        code._home = home if records else None
        code.mended = cls.open(home / MENDED, experiment, records=records)
        code._metrics = set(experiment.train.metrics) - {experiment.train.loss.name}
        return code

    def digests(self) -> dict[str, str]:
        """A hash of each imported module, by its path in the copy."""
        own = {key: hashlib.sha256(self.modules[key].text).hexdigest()[:16] for key in sorted(self.imported)}
        mended = self.mended.digests() if self.mended else {}
        return own | {f"{MENDED}/{key}": digest for key, digest in mended.items()}

    def for_plugin(self, reference: str) -> Sources:
        if split_plugin(reference)[0].parent not in self.folders:
            raise InputError(f"the run has no copy of {reference}, since its experiment does not name it")
        return self.mended if self.mended and reference in self._metrics else self

    def kept(self, folder: Path, name: str) -> Source | None:
        return self.modules.get(self._key(folder, name))

    def read(self, folder: Path, name: str, file: Path) -> Source:
        source = Source.read(file)
        if source.text and file.stat().st_ctime > self._taken:
            raise InputError(
                f"{file} is first imported late in the run, so the run has no copy of it, and it has changed "
                "since the run began. Import it at the top of your file, and start a new run"
            )
        return source

    def note(self, folder: Path, name: str, source: Source) -> None:
        key = self._key(folder, name)
        if self._home and key not in self.imported:
            write_atomically(self._home / key, source.text, durable=True)
            write_atomically(self._home / f"{key}{LATE}", bytes(source.file), durable=True)
        self.modules[key] = source
        self.imported.add(key)

    def _key(self, folder: Path, name: str) -> str:
        return module_key(self.folders.index(folder), name)


def moved_along(path: Path, then: Path, now: Path) -> Path:
    """Where `path` is, now that a folder near it has moved from `then` to `now`. It may have stayed behind."""
    moved = Path(os.path.normpath(now / os.path.relpath(path, then)))
    return path if path.exists() and not moved.exists() else moved
