"""Where data sets are kept."""

import os
from pathlib import Path

from gossiplab.paths import cache_folder
from gossiplab_node.contract.prepared import FORMAT
from gossiplab_node.errors import InputError, RunError

PREPARED = f"prepared-{FORMAT}"


def data_folders() -> list[Path]:
    """GOSSIPLAB_DATA and, if that cannot be written, the user's cache folder. New files go in the last."""
    cache = cache_folder()
    chosen = Path(os.environ.get("GOSSIPLAB_DATA") or cache).expanduser().resolve()
    if chosen.is_file():
        raise InputError(f"GOSSIPLAB_DATA must name a folder, but {chosen} is a file")
    read_only = any(path.exists() and not os.access(path, os.W_OK) for path in (chosen, chosen / PREPARED))
    return [chosen, cache.resolve()] if read_only and chosen != cache.resolve() else [chosen]


def private_folder() -> Path:
    """The folder for prepared copies of this user's own data, which no other user can enter.

    What is inside has ordinary permissions, so that a container's user can read a set that is mounted for it.
    """
    folder = data_folders()[-1] / f"{PREPARED}-user-{os.getuid()}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid():
        raise RunError(f"{folder} belongs to another user; set GOSSIPLAB_DATA to a folder of your own")
    if status.st_mode & 0o077:
        folder.chmod(0o700)
    return folder
