"""What a compose file depends on besides its job: the image, the engine's abilities, and who workers are."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

# Stands in for root. It is not `nobody`, which daemons share.
UNPRIVILEGED = 61953


@dataclass(frozen=True)
class Host:
    image: str
    user: tuple[int, int]
    """The uid and gid inside the containers."""
    cpus: int
    gpu: bool = False
    remaps_users: bool = False

    @classmethod
    def of(cls, image: str, info: dict[str, Any]) -> Self:
        """`info` is the engine's description of itself."""
        security = info.get("SecurityOptions") or ()
        if "name=rootless" in security:
            user = (0, 0)  # the only uid that a rootless engine maps to the user, and no more than the user
        elif os.getuid() == 0:
            user = (UNPRIVILEGED, UNPRIVILEGED)
        else:
            user = (os.getuid(), os.getgid())
        cpus = info.get("NCPU") or os.cpu_count() or 1
        return cls(image, user, cpus, gpu=has_gpu(info), remaps_users="name=userns" in security)

    def lend(self, path: Path) -> None:
        """Lets the containers own a file or folder. Only root's containers are not the user already."""
        if self.user[0] == UNPRIVILEGED:
            _chown(_tree(path.resolve()), *self.user)

    def readable(self, path: Path, spare: Path) -> Path:
        """`path` or, if the containers may not read it, their own copy of it at `spare`."""
        if self.user[0] != UNPRIVILEGED or all(map(_open_to_all, _tree(path))):
            return path
        spare.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, spare)
        self.lend(spare)
        return spare


def take_back(path: Path) -> None:
    """Undoes `Host.lend`. The folder itself goes back last, so a second call finishes one that was killed."""
    if os.getuid() == 0 and path.exists() and path.stat().st_uid == UNPRIVILEGED:
        _chown(reversed(list(_tree(path.resolve()))), os.getuid(), os.getgid())


def has_gpu(info: dict[str, Any]) -> bool:
    return "nvidia" in (info.get("Runtimes") or ())


def _tree(path: Path) -> Iterator[Path]:
    yield path
    yield from path.rglob("*")


def _chown(entries: Iterable[Path], uid: int, gid: int) -> None:
    for entry in entries:
        os.chown(entry, uid, gid, follow_symlinks=False)


def _open_to_all(path: Path) -> bool:
    needed = stat.S_IROTH | stat.S_IXOTH if path.is_dir() else stat.S_IROTH
    return path.stat().st_mode & needed == needed
