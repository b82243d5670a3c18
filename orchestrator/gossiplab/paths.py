"""Paths as a user gives them to a command. A shell leaves the `~` of `--out=~/x`, and of `make up OUT=`, as it is."""

import os
from pathlib import Path

from gossiplab_node.errors import InputError

Folder = str | os.PathLike[str]


def expanded(path: Folder) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on ~nobody)


def destination(path: Folder) -> Path:
    """A folder that can be written or made. Asked before an image is built or a data set fetched."""
    folder = expanded(path)
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder, so results cannot go in {folder}; choose another --out")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"you may not write in {nearest}; choose another --out")
    return folder
