"""Keeps a copy of a folder that is being written.

The copy is always one that a run can go on from: a manifest, which declares other files complete, arrives
after all that was written before it, and what a manifest covers is removed only once all that is newer
has arrived.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gossiplab_node.contract.store_layout import is_manifest
from gossiplab_node.sync.folder import File, LocalFolder, Stamp
from gossiplab_node.sync.wire import RemoteFolder

Folder = LocalFolder | RemoteFolder

BATCH = 256
"""The most files that a broken connection makes it send again."""


class Mirror:
    def __init__(
        self, source: Folder, target: Folder, wanted: Callable[[str], bool], under: str = ""
    ) -> None:
        self._source, self._target, self._wanted, self._under = source, target, wanted, under
        self._copied: dict[str, Stamp] = {}
        self.deadline = math.inf
        """No file is begun after this time on the monotonic clock, even in an update that is under way."""

    def assume_equal(self) -> None:
        """Takes the copy to be current, so that only what changes from now on is copied."""
        self._copied = self._list()

    def update(self) -> None:
        # A listing takes time, so only a later one is sure to hold all that a manifest in this one covers.
        first = listed = self._list()
        if any(is_manifest(name) and first[name] != self._copied.get(name) for name in first):
            listed = self._list()
        changed = [name for name in listed if listed[name] != self._copied.get(name)]
        changed.sort(key=lambda name: (is_manifest(name), -name.count("/")))  # the summary is the very last
        whole = True
        for start in range(0, len(changed), BATCH):
            arrived: dict[str, Stamp] = {}
            names = changed[start : start + BATCH]
            self._target.write(self._read(names, first, arrived))
            self._copied |= arrived
            whole &= len(arrived) == len(names)
            if time.monotonic() > self.deadline:
                return

        protected = set() if whole else {Path(name).parent for name in self._copied if is_manifest(name)}
        gone = [name for name in self._copied if name not in listed and Path(name).parent not in protected]
        if gone:
            self._target.remove(sorted(gone, key=is_manifest, reverse=True))
            for name in gone:
                del self._copied[name]

    def _list(self) -> dict[str, Stamp]:
        return {name: stamp for name, stamp in self._source.list(self._under).items() if self._wanted(name)}

    def _read(
        self, names: Sequence[str], settled: dict[str, Stamp], read: dict[str, Stamp]
    ) -> Iterator[File]:
        """Yields the files and notes them in `read`. A manifest that has changed since `settled` is left out."""
        for file in self._source.read(names):
            if time.monotonic() > self.deadline:
                return
            if not is_manifest(file.name) or file.stamp == settled.get(file.name):
                read[file.name] = file.stamp
                yield file
