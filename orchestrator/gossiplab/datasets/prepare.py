"""Prepares a data set once, however many runs ask for it at the same time.

A prepared folder appears whole or not at all, and never changes. A user's own data is filed under a digest of
its arrays. A receipt for each source and its options remembers which files gave that digest, so that they are read
again only after a change.
"""

import hashlib
import json
import logging
import os
import shutil
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.folders import PREPARED, data_folders, private_folder
from gossiplab.datasets.own import read_own, stamp
from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically

_READERS_REVISION = 2
"""Raise this when the same files would give other arrays, so that no earlier receipt is believed."""


def prepare_data(config: DataConfig) -> Path:
    """The folder of arrays that workers map. It downloads and converts what is not there yet."""
    try:
        return _prepare_published(config.name) if config.is_built_in else _prepare_own(config)
    except OSError as error:
        raise RunError(
            f"cannot prepare {config.name}: {error}. GOSSIPLAB_DATA names the data folder"
        ) from None


def data_fingerprint(config: DataConfig, prepared: Path | None = None) -> str:
    """A text that changes when the samples do, and only then. A user's own data is prepared unless it is given."""
    if config.is_built_in:
        return config.name
    digest, _, _ = (prepared or prepare_data(config)).name.partition("-")
    return digest


def find_prepared(name: str) -> Path | None:
    """The folder of a built-in set, if it has been prepared."""
    return next(filter(Path.is_dir, (root / PREPARED / name for root in data_folders())), None)


def _prepare_published(name: str) -> Path:
    found = find_prepared(name)
    if found:
        return found
    from gossiplab.datasets.published import PUBLISHED

    roots = data_folders()
    folder = roots[-1] / PREPARED / name
    with _locked(folder):
        if not folder.is_dir():
            _store(PUBLISHED[name].read(roots), folder)
    return folder


def _prepare_own(config: DataConfig) -> Path:
    source = json.dumps([config.name, config.options]) if config.options else config.name
    receipt = private_folder() / f"{_short_hash(source)}-{_READERS_REVISION}.json"
    with _locked(receipt):
        folder = _unchanged(receipt)
        if folder:
            return folder
        arrays, stamps, notes = read_own(config.name, config.options or {})
        # Equal samples share a digest, but need a folder for each type and for each set of class names.
        form = json.dumps([arrays.x_train.dtype.name, arrays.class_names])
        folder = receipt.with_name(f"{arrays.digest()}-{_short_hash(form)[:8]}")
        with _locked(folder):
            if not folder.is_dir():
                _store(arrays, folder)
        record = {"source": source, "folder": folder.name, "files": stamps, "notes": notes}
        write_atomically(receipt, json.dumps(record), durable=True)
    _tell_once(*notes)
    return folder


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


@cache
def _tell_once(*notes: str) -> None:
    """Shows what a reader left out. A command prepares its data several times, and says this the first time."""
    for note in notes:
        logging.getLogger("gossiplab").warning(note)


def _unchanged(receipt: Path) -> Path | None:
    """The prepared folder that `receipt` names, unless a file that went into it has changed."""
    if not receipt.exists():
        return None
    record = json.loads(receipt.read_bytes())
    folder = receipt.with_name(record["folder"])
    if not folder.is_dir() or any(stamp(file) != was for file, was in record["files"].items()):
        return None
    _tell_once(*record["notes"])
    return folder


def _locked(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(path.with_name(f".{path.name}.lock"))


def _store(arrays: Arrays, folder: Path) -> None:
    """The caller holds the folder's lock, so a draft that is already there was left by a killed process."""
    draft = folder.with_name(f".{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        arrays.write(draft)
        draft.chmod(0o755)  # Whatever the umask, a container's user must be able to read it.
        for path in draft.iterdir():
            path.chmod(0o644)
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
