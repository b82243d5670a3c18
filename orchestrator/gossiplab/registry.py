"""Knows this user's running commands, so that `gossiplab down` can interrupt them."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock

from gossiplab.statefolder import state_folder
from gossiplab_node.errors import RunError

CLEAN_UP_SECONDS = 120


@contextmanager
def registered() -> Iterator[None]:
    """Holds a lock named for this process. A lock that is held proves that the id is still ours."""
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = state_folder() / f"command-{os.getpid()}-{os.urandom(4).hex()}"
    try:
        with filelock.FileLock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def interrupt_all() -> int:
    """Does to each command what Ctrl-C would, and waits until it has cleaned up. Says how many there were."""
    locks = {path: filelock.FileLock(path) for path in state_folder().glob("command-*")}
    running = {int(path.name.split("-")[1]) for path, lock in locks.items() if not _is_free(lock, 0)}
    for pid in running:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGINT)
            os.kill(pid, signal.SIGCONT)
    for path, lock in locks.items():
        if not _is_free(lock, CLEAN_UP_SECONDS):
            raise RunError(f"the gossiplab command with process id {path.name.split('-')[1]} does not stop")
        path.unlink(missing_ok=True)
    return len(running)


def _is_free(lock: filelock.BaseFileLock, patience: float) -> bool:
    with suppress(filelock.Timeout), lock.acquire(patience):
        return True
    return False
