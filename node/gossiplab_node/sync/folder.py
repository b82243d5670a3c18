"""A folder as four operations, which `wire` also carries to a folder elsewhere."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gossiplab_node.errors import PeerError
from gossiplab_node.files import DRAFT, write_atomically

BLOCK = 1 << 20


class Stamp(NamedTuple):
    """A file's size and time, which change when the file does."""

    size: int
    modified: int


class File(NamedTuple):
    name: str
    stamp: Stamp
    blocks: Iterator[bytes]
    """They can be read once, and only until the next file is asked for."""


class LocalFolder:
    def __init__(self, root: Path, *, durable: bool = False) -> None:
        self._root, self._durable = root, durable

    def path(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise PeerError(f"the name {name!r} leads out of its folder")
        return self._root / name

    def list(self, under: str = "") -> dict[str, Stamp]:
        """Returns every file in or below the subfolder `under`."""
        stamps = {}
        for parent, _, names in os.walk(self.path(under)):
            for path in (Path(parent, name) for name in names if not Path(name).match(DRAFT)):
                with suppress(FileNotFoundError):
                    stamps[path.relative_to(self._root).as_posix()] = _stamp(path.stat())
        return stamps

    def read(self, names: Sequence[str]) -> Iterator[File]:
        """Yields the files, except those that are gone."""
        for name in names:
            with suppress(FileNotFoundError):
                yield from read_file(name, self.path(name))

    def write(self, files: Iterable[File]) -> None:
        """Writes the files in that order, and each whole or not at all."""
        for file in files:
            write_atomically(self.path(file.name), file.blocks, durable=self._durable)

    def remove(self, names: Sequence[str]) -> None:
        """Removes files or subfolders."""
        for path in map(self.path, names):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)  # a mount point stays, empty
            else:
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()


def read_file(name: str, path: Path) -> Iterator[File]:
    """Yields once: the file as it is now, whatever is appended to it or takes its place meanwhile."""
    with path.open("rb") as file:
        stamp = _stamp(os.fstat(file.fileno()))
        yield File(name, stamp, _blocks(file, stamp.size))


def _blocks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size:
        block = file.read(min(size, BLOCK))
        if not block:
            raise OSError(f"{file.name} shrank while it was read")
        size -= len(block)
        yield block


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns)
