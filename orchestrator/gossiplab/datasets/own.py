"""Reads a user's own data: a .npz file, a folder of images, or what `my_data.py:load` returns."""

import os
import sys
import sysconfig
import traceback
import zipfile
import zlib
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gossiplab.datasets.arrays import Arrays
from gossiplab_node.data.prepared import ARRAYS
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin, load_plugin, split_plugin

Stamps = dict[str, list[int]]

_UNSEEN = {".py", ".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".safetensors", ".sqlite", ".db"}
"""Files whose reading Python does not report: modules that are cached, and formats read by native code."""

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)


def stamp(path: str | Path) -> list[int]:
    """What changes when a file is written, or when a folder gains or loses an entry. Empty if it is missing."""
    try:
        status = Path(path).stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def read_own(source: str) -> tuple[Arrays, Stamps]:
    """The arrays, and a stamp of each file and folder that went into them."""
    if is_plugin(source):
        return _call_loader(source)
    path = Path(source)
    if path.is_dir():
        from gossiplab.datasets.images import ImageFolder

        images = ImageFolder.scan(path)
        stamps = {str(file): stamp(file) for file in images.paths()}
        return images.read(), stamps
    stamps = {source: stamp(path)}
    return Arrays.checked(_read_npz(path), source), stamps


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: archive[name] if name in ARRAYS else None for name in archive}
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path} as a .npz file, which numpy.savez writes: {error}") from None
    except ValueError as error:
        raise InputError(
            f"{path} must hold arrays of numbers, as Python objects are never unpickled: {error}"
        ) from None


def _call_loader(reference: str) -> tuple[Arrays, Stamps]:
    """Calls the user's function and notes which files it reads, since an edit to those changes the data too."""
    file, _ = split_plugin(reference)
    opened = {file, *(sibling for sibling in file.parent.iterdir() if sibling.suffix in _UNSEEN)}
    _report_opened_files()
    token = _opened.set(opened)
    try:
        given = _name_arrays(load_plugin(reference)(), reference)
    except InputError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{reference} failed{place}: {type(error).__name__}: {error}") from error
    finally:
        _opened.reset(token)
    not_data = {*sysconfig.get_paths().values(), "/proc", "/sys", "/dev"} - {sysconfig.get_path("data")}
    stamps = {
        str(path): stamp(path)
        for path in opened
        if "__pycache__" not in path.parts and not any(map(path.is_relative_to, not_data))
    }
    return Arrays.checked(given, reference), stamps | {str(file): stamp(file)}


@cache
def _report_opened_files() -> None:
    """Adds an audit hook, once, since none can be removed. It is idle outside `_call_loader`."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir") or (opened := _opened.get()) is None:
            return
        # An import lists every folder on the path, and those change for reasons of their own.
        importing = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
        if isinstance(arguments[0], str | bytes | os.PathLike) and (event == "open" or not importing):
            opened.add(Path(os.fsdecode(arguments[0])).absolute())

    sys.addaudithook(note)


def _name_arrays(returned: Any, reference: str) -> Mapping[str, Any]:
    match returned:
        case Mapping():
            return returned
        case (_, _, _, _):
            return dict(zip(ARRAYS, returned, strict=True))
        case (train, test):
            return dict(zip(ARRAYS, (*_columns(train), *_columns(test)), strict=True))
    raise InputError(
        f"{reference} returned {type(returned).__name__}. It must return {', '.join(ARRAYS)} "
        "as a tuple or a dict, or two torch data sets (train, test)"
    )


def _columns(part: Any) -> tuple[Any, Any]:
    """Inputs and labels, from a pair of them, as Keras gives, or from a data set of (input, label) samples."""
    if isinstance(part, tuple) and len(part) == 2:
        return part
    samples = [part[index] for index in range(len(part))]
    return [np.asarray(sample[0]) for sample in samples], [np.asarray(sample[1]) for sample in samples]
