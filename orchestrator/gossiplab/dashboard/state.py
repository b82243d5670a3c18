"""The folder that holds one stack's configuration, targets and addresses while it is up."""

import json
import os
import shutil
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from gossiplab.paths import SHIPPED, state_folder
from gossiplab_node.files import write_atomically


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
    """Its parent folder keeps others out. All inside is readable, since containers run as `nobody`."""

    def __init__(self, kind: str) -> None:
        self.path = state_folder() / f"dashboard-{kind}"
        self.prometheus = self.path / "monitoring" / "prometheus"
        self.targets = self.prometheus / "targets"
        self.served = self.prometheus / "served"
        self._record = self.path / "record.json"
        self._users = self.path / "users"

    def locked(self) -> AbstractContextManager[object]:
        """Held to start or stop the stack, so that commands given at once share one."""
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

    def remove(self) -> None:
        shutil.rmtree(self.path)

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
