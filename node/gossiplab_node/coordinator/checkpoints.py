"""Completes, finds and clears a run's checkpoints. Only worker 0 does.

A checkpoint is taken while all nodes stand at one step, so no message is under way. It is a folder with a file
for each node and a copy of the growing tables, and it exists once its manifest does, which is written last.
The two newest are kept, so that a damaged one costs only the steps between them.
"""

import json
import logging
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.coordinator.records import GROWING
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.state.nested import is_intact

log = logging.getLogger(__name__)

FORMAT = 1


class Manifest(BaseModel):
    """A checkpoint's table of contents. A field that is added later needs a default, and no new format."""

    format: int = FORMAT
    step: int = 0
    train_seconds: float = 0
    evaluated: bool = True
    """False if the evaluation that is due at this step has yet to succeed."""
    checksums: dict[int, int] = {}
    """The CRC-32 of each node's file."""
    tables: dict[str, int] = {}
    """The CRC-32 of each table's copy."""


def guess_seconds(nodes: int, parameters: int) -> float:
    """What a checkpoint may take before one has been timed: four vectors a node, on a disk of 100 MB/s."""
    return nodes * (0.01 + 4 * 4 * parameters / 100e6)


def commit(folder: RunFolder, manifest: Manifest, keep: int) -> None:
    """Completes a checkpoint, and clears all others but the one at step `keep`."""
    home, tables = folder.checkpoint(manifest.step), {}
    for table in GROWING:
        if folder.table(table).exists():
            content = folder.table(table).read_bytes()
            write_atomically(_copy(folder, manifest, table), content, durable=True)
            tables[table] = zlib.crc32(content)
    fields = manifest.model_dump(mode="json") | {"tables": tables}
    write_atomically(home / "manifest.json", json.dumps(fields | {"crc": _crc(fields)}), durable=True)
    for path in _saved(folder):
        if path not in (home, folder.checkpoint(keep)):
            shutil.rmtree(path)


def manifests(folder: RunFolder) -> Iterator[Manifest]:
    """Yields the intact manifests whose tables are intact, newest first. Workers verify their nodes' files."""
    for home in _saved(folder):
        path = home / "manifest.json"
        if not path.exists():
            continue  # it was never completed
        manifest = _read(path)
        if manifest and all(
            is_intact(_copy(folder, manifest, name), crc) for name, crc in manifest.tables.items()
        ):
            yield manifest
        else:
            log.warning("the checkpoint at step %s is damaged, and is passed over", home.name[5:])


def put_back_tables(folder: RunFolder, manifest: Manifest) -> None:
    """Cuts the growing tables back to the checkpoint. Their later rows will be written again."""
    for table in GROWING:
        if table in manifest.tables:
            write_atomically(folder.table(table), _copy(folder, manifest, table).read_bytes())
        else:
            folder.table(table).unlink(missing_ok=True)


def _read(path: Path) -> Manifest | None:
    try:
        fields = json.loads(path.read_bytes())
    except ValueError:
        return None
    # The CRC is of the fields as stored, so that it holds whichever of them this version knows.
    if not isinstance(fields, dict) or fields.pop("crc", None) != _crc(fields):
        return None
    if fields["format"] != FORMAT:
        raise InputError(
            f"the checkpoint {path.parent} has format {fields['format']}; this version reads {FORMAT}"
        )
    return Manifest.model_validate(fields)


def _crc(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())


def _copy(folder: RunFolder, manifest: Manifest, table: str) -> Path:
    return folder.checkpoint(manifest.step) / folder.table(table).name


def _saved(folder: RunFolder) -> list[Path]:
    paths = [path for path in folder.checkpoints.glob("step-*") if path.name[5:].isdecimal()]
    return sorted(paths, key=lambda path: -int(path.name[5:]))
