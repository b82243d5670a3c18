"""Worker 0's book of checkpoints.

A checkpoint is taken while all nodes stand at one step, so no message is under way. It exists once its manifest
does, which is written last. The two newest are kept, so that a damaged one costs only the steps between them.
"""

import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder

FORMAT = 1


class _Versioned(BaseModel):
    format: int = FORMAT


class Manifest(_Versioned):
    step: int = 0
    train_seconds: float = 0
    checksums: dict[int, int] = {}
    """The CRC-32 of each node's file."""
    tables: dict[str, int] = {}
    """The lengths of the result tables."""
    crc: int = 0
    """Of all other fields."""

    def sealed(self) -> "Manifest":
        return self.model_copy(update={"crc": zlib.crc32(self.model_dump_json(exclude={"crc"}).encode())})


def commit(folder: RunFolder, manifest: Manifest, keep: int) -> None:
    """Completes a checkpoint, and clears all others but the one at step `keep`."""
    write_atomically(
        folder.checkpoint(manifest.step) / "manifest.json", manifest.sealed().model_dump_json(), durable=True
    )
    for path in _saved(folder):
        if path not in (folder.checkpoint(manifest.step), folder.checkpoint(keep)):
            shutil.rmtree(path)


def manifests(folder: RunFolder) -> Iterator[Manifest]:
    """The whole ones, newest first."""
    for path in _saved(folder):
        try:
            content = (path / "manifest.json").read_bytes()
            if (format := _Versioned.model_validate_json(content).format) > FORMAT:
                raise InputError(f"the checkpoint {path} has format {format}; this version reads {FORMAT}")
            manifest = Manifest.model_validate_json(content)
        except (FileNotFoundError, ValidationError):
            continue
        if manifest == manifest.sealed():
            yield manifest


def _saved(folder: RunFolder) -> list[Path]:
    paths = [path for path in folder.checkpoints.glob("step-*") if path.name[5:].isdecimal()]
    return sorted(paths, key=lambda path: -int(path.name[5:]))
