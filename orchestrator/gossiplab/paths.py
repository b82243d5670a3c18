"""Where things are: the paths that a user gives, the files that ship with the package, and our folders in the home."""

import os
import socket
import sys
from pathlib import Path

from gossiplab_node.errors import InputError

Folder = str | os.PathLike[str]


def expanded(path: Folder) -> Path:
    """A shell leaves the `~` of `--out=~/x`, and of `make up OUT=`, as it is."""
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


_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = _PACKAGE / "shipped_files"

# A wheel carries copies of what a checkout has at its top level, under the same names.
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gossiplab"


def state_folder() -> Path:
    """Private to this user and machine."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute()
    # A lab's servers often share home folders. A Mac does not, and its name changes with the network.
    return home / "gossiplab" / ("mac" if sys.platform == "darwin" else socket.gethostname())
