"""A stack is a Prometheus, with Grafana if it can be had. This is what its two kinds have in common."""

import json
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gossiplab.paths import SHIPPED, state_folder
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically

START_SECONDS = 60


@dataclass(frozen=True)
class Record:
    """A stack that was started."""

    handle: str
    """Prometheus's process id or container id."""
    prometheus: str
    own_address: str
    """The `HOST:PORT` at which Prometheus reaches itself."""
    grafana: str | None = None
    notice: str | None = None


class State:
    """The folder that holds one stack's configuration, targets and addresses while it is up.

    Its parent folder keeps other users out. All inside is readable, since containers run as `nobody`.
    """

    def __init__(self, kind: str) -> None:
        self.path = state_folder() / f"dashboard-{kind}"
        self.prometheus = self.path / "monitoring" / "prometheus"
        self.targets = self.prometheus / "targets"
        self.served = self.prometheus / "served"
        self._record = self.path / "record.json"
        self._users = self.path / "users"

    def locked(self) -> AbstractContextManager[object]:
        """The lock is held to start or stop the stack, so that commands given at once share one."""
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.path.with_suffix(".lock"))

    def create(self) -> None:
        shutil.copytree(SHIPPED / "monitoring", self.path / "monitoring", copy_function=shutil.copyfile)
        for path in self.path.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        for folder in (self.targets, self.served):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)

    def read(self) -> Record | None:
        try:
            return Record(**json.loads(self._record.read_bytes()))
        except FileNotFoundError:
            return None

    def write(self, record: Record) -> None:
        write_atomically(self._record, json.dumps(asdict(record)), durable=True)

    def add_user(self) -> None:
        """Notes that this process shows its runs on the stack."""
        write_atomically(self._users / str(os.getpid()), bytes(Path.cwd()))

    def users(self) -> dict[int, Path]:
        """Returns the working folder of each process that has used the stack, by its process id."""
        return {int(file.name): Path(os.fsdecode(file.read_bytes())) for file in self._users.glob("[0-9]*")}


class Stack(ABC):
    """One way to run Prometheus on a state folder."""

    def __init__(self, state: State) -> None:
        self.state = state

    @abstractmethod
    def start(self) -> Record:
        """Returns when Prometheus is ready. If it raises, `stop` removes what it had started."""

    @abstractmethod
    def runs(self, record: Record) -> bool:
        """Says whether the Prometheus that was started is still up."""

    @abstractmethod
    def stop(self) -> None:
        """Needs no record, so that it also clears up after a start that was killed halfway."""

    def attach(self, record: Record, ports: Mapping[int, int], network: str | None) -> dict[int, str]:
        """Lets Prometheus reach the workers, and returns the `HOST:PORT` of each."""
        return {worker: f"127.0.0.1:{port}" for worker, port in ports.items()}


def wait_until_ready(port: Callable[[], int | None]) -> int:
    """Returns Prometheus's port on 127.0.0.1 once it answers there.

    `port` gives that port, or None while there is none, and raises if Prometheus has ended.
    """
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        number = port()
        if number and _is_ready(number):
            return number
        time.sleep(0.05)
    raise RunError(f"Prometheus was not ready after {START_SECONDS} s")


def _is_ready(port: int) -> bool:
    from http.client import HTTPConnection, HTTPException  # every run imports this module

    connection = HTTPConnection("127.0.0.1", port, timeout=2)  # urllib would follow http_proxy
    with closing(connection), suppress(OSError, HTTPException):
        connection.request("GET", "/-/ready")
        return connection.getresponse().status == 200
    return False
