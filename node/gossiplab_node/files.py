"""Writes files so that a reader, or a crash, finds the old content or the new and never a part."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

DRAFT = ".*.????????.draft"
"""Matches a file that is being written."""


def write_atomically(
    path: Path, content: bytes | str | Iterator[bytes], *, durable: bool = False, mode: int | None = None
) -> None:
    """With `durable`, the content is on the disk when this returns, and so survives a power cut."""
    made = [folder for folder in path.parents if not folder.exists()] if durable else []
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        with draft.open("wb") as file:
            if isinstance(content, Iterator):
                file.writelines(content)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        for named in (path, *made):
            _sync(named.parent)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def remove_drafts(folder: Path) -> None:
    """Clears what killed writers left in or under a folder that nothing is writing now."""
    for draft in folder.rglob(DRAFT):
        draft.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
