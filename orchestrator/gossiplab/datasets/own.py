"""Reads a user's own data: a .npz file, a folder of images, or what `my_data.py:load` returns."""

import json
import pickle
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gossiplab.datasets.arrays import KEYS, Arrays
from gossiplab_node.errors import InputError, RunError
from gossiplab_node.plugins import is_plugin, split_plugin

Stamps = dict[str, list[int]]


def stamp(path: str | Path) -> list[int]:
    """Returns numbers that change when a file is written or a folder's entries change, or none if it is missing."""
    try:
        status = Path(path).stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def read_own(source: str, options: dict[str, Any]) -> tuple[Arrays, Stamps, list[str]]:
    """Returns the arrays, a stamp of each file and folder that went into them, and notes for the user."""
    if is_plugin(source):
        return *_run_loader(source, options), []
    path = Path(source)
    if path.is_dir():
        from gossiplab.datasets.image_layout import find_layout
        from gossiplab.datasets.image_tree import list_images
        from gossiplab.datasets.images import read_images

        tree = list_images(path)
        stamps = {str(entry): stamp(entry) for entry in (*tree.folders, *tree.all_images())}
        layout = find_layout(tree)
        return read_images(layout), stamps, layout.notes
    stamps = {source: stamp(path)}
    return Arrays.checked(_read_npz(path), source), stamps, []


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: archive[name] if name in KEYS else None for name in archive}
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path} as a .npz file, which numpy.savez writes: {error}") from None
    except ValueError as error:
        raise InputError(
            f"{path} must hold arrays of numbers or of type str; objects are not unpickled ({error})"
        ) from None


def _run_loader(reference: str, options: dict[str, Any]) -> tuple[Arrays, Stamps]:
    file, _ = split_plugin(reference)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "outcome.pickle")
        command = [sys.executable, "-B", "-P", "-m", "gossiplab.datasets.loader"]
        arguments = [reference, json.dumps(options), str(out)]
        status = subprocess.run(command + arguments, cwd=file.parent, check=False).returncode
        if status or not out.exists():
            raise RunError(f"{reference} ended its process with status {status}")
        with out.open("rb") as written:
            outcome: tuple[Arrays, Stamps] | InputError = pickle.load(written)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
