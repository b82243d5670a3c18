"""Knows this user's running commands, so that `gossiplab down` can interrupt them."""

import os
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import psutil

from gossiplab.paths import state_folder
from gossiplab_node.errors import RunError

CLEAN_UP_SECONDS = 120


@dataclass(frozen=True)
class Command:
    pid: int
    folder: Path
    """The working folder of its process."""
    lock: Path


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


def running_commands() -> list[Command]:
    """Lists the commands that hold their locks, and clears away the locks of those that were killed."""
    commands = []
    for lock in sorted(state_folder().glob("command-*")):
        if _is_free(lock, 0):
            lock.unlink(missing_ok=True)
            continue
        pid = int(lock.name.split("-")[1])
        with suppress(psutil.NoSuchProcess):
            commands.append(Command(pid, Path(psutil.Process(pid).cwd()), lock))
    return commands


def interrupt(commands: Collection[Command]) -> None:
    """Does to each command what Ctrl-C would, and waits until it has cleaned up."""
    for pid in {command.pid for command in commands}:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGINT)
            os.kill(pid, signal.SIGCONT)
    for command in commands:
        if not _is_free(command.lock, CLEAN_UP_SECONDS):
            raise RunError(f"the gossiplab command with process id {command.pid} does not stop")
        command.lock.unlink(missing_ok=True)


def _is_free(lock: Path, patience: float) -> bool:
    with suppress(filelock.Timeout), filelock.FileLock(lock).acquire(patience):
        return True
    return False
