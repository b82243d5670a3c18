"""Starts, finds and stops this user's dashboard, and puts runs on it.

Result files are the record and the dashboard is only a view, so its failure never fails a run: it is logged.

Prometheus reads its targets from the files that monitoring/prometheus/prometheus.yml names. Each worker has two.
The live one is the worker itself. The final one is a file that Prometheus serves to itself, empty until the run
ends, and so outlives the worker. Both are listed from the start, because Prometheus takes up to 10 s to notice
a new target.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

from gossiplab.dashboard.stack import Record, Stack, State
from gossiplab.runtimes.runtime import DashboardKind
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically

_STACKS = {
    DashboardKind.COMPOSE: "gossiplab.dashboard.compose:ComposeStack",
    DashboardKind.PROCESS: "gossiplab.dashboard.process:ProcessStack",
}
"""Each is imported only if it has a state folder or is to be started, since every run looks for a dashboard."""

_log = logging.getLogger(__name__)


class Dashboard:
    """A running stack. Many threads and processes may use it at once, for runs of different names."""

    def __init__(self, stack: Stack, record: Record, *, started_here: bool = False) -> None:
        self._stack, self._state, self._record = stack, stack.state, record
        self.prometheus = record.prometheus
        """Prometheus's base URL."""
        self.address = f"{record.grafana}/d/gossiplab" if record.grafana else f"{record.prometheus}/user/"
        """What to open: Grafana's dashboard, or else a page that leads to Prometheus's own graphs."""
        self.notice = record.notice
        self.started_here = started_here

    @classmethod
    def find(cls, kind: DashboardKind) -> "Dashboard | None":
        """Returns the running stack, if there is one. It then counts as in use while this command runs."""
        dashboard = _running(kind)
        if dashboard:
            with _logged("Another command may stop the dashboard"):
                State(kind).add_user()
        return dashboard

    @classmethod
    def start(cls, kind: DashboardKind) -> "Dashboard | None":
        """Returns the running stack, or else a new one, or None if Prometheus cannot be had."""
        stack = _stack(kind)
        with _logged("No dashboard"), stack.state.locked():
            running = cls.find(kind)
            if running:
                return running
            _remove(stack)
            try:
                stack.state.create()
                stack.state.add_user()
                record = stack.start()
                stack.state.write(record)
            except BaseException:
                _remove(stack)
                raise
            return cls(stack, record, started_here=True)
        return None

    def watch(self, run: str, ports: Mapping[int, int], network: str | None) -> None:
        """Scrapes each worker at its port: on 127.0.0.1, or as `worker-<i>` on the Docker network.

        This replaces whatever an earlier attempt at the run left.
        """
        with _logged(f"The dashboard cannot show {run}"):
            addresses = self._stack.attach(self._record, ports, network)
            for earlier in self._state.served.glob(f"{_key(run)}-*"):
                _publish(earlier, b"")
            self._serve(run, dict.fromkeys(ports, b""))
            targets = [_target(run, worker, address) for worker, address in addresses.items()]
            _publish(self._state.targets / f"live-{_key(run)}.json", json.dumps(targets))

    def release(self, run: str, folder: RunFolder, workers: int) -> None:
        """Keeps the final values that the workers wrote, and stops scraping them."""
        with _logged(f"The dashboard cannot keep the final values of {run}"):
            (self._state.targets / f"live-{_key(run)}.json").unlink(missing_ok=True)
            self._serve(run, {worker: _final_values(folder, worker) for worker in range(workers)})

    def stop(self) -> None:
        """Removes this stack with its samples, unless another running command uses it."""
        with _logged("The dashboard is still up"), self._state.locked():
            if not _is_needed(self._state):
                _remove(self._stack)

    def _serve(self, run: str, contents: Mapping[int, bytes]) -> None:
        """Has Prometheus serve each worker's final values to itself."""
        if not self._state.served.exists():
            raise RunError("it has been stopped")
        targets = []
        for worker, content in contents.items():
            name = f"{_key(run)}-{worker}.txt"  # Prometheus 3 needs the content type that this ending gives
            _publish(self._state.served / name, content)
            targets.append(_target(run, worker, self._record.own_address, __metrics_path__=f"/user/{name}"))
        _publish(self._state.targets / f"final-{_key(run)}.json", json.dumps(targets))


def running_dashboards() -> list[Dashboard]:
    """Lists this user's stacks, without counting as a user of them."""
    return list(filter(None, map(_running, _STACKS)))


def stop_dashboards(scope: Path = Path("/")) -> bool:
    """Removes the stacks that commands in or below `scope` have used, and says whether there was one.

    A stack stays while another running command uses it.
    """
    stopped = False
    for kind in DashboardKind:
        state = State(kind)
        if not state.path.exists():
            continue
        with state.locked():
            folders = state.users().values()
            ours = not folders or any(folder.is_relative_to(scope) for folder in folders)
            if ours and not _is_needed(state):
                _remove(_stack(kind))
                stopped = True
    return stopped


def _running(kind: DashboardKind) -> Dashboard | None:
    record = State(kind).read()
    return Dashboard(_stack(kind), record) if record and _stack(kind).runs(record) else None


def _is_needed(state: State) -> bool:
    """Says whether a running command other than this one uses the stack."""
    from gossiplab.runtimes.running_commands import running_commands

    others = state.users().keys() - {os.getpid()}
    return any(command.pid in others for command in running_commands())


def _remove(stack: Stack) -> None:
    if stack.state.path.exists():
        stack.stop()
        shutil.rmtree(stack.state.path)


def _stack(kind: DashboardKind) -> Stack:
    stack: Stack = resolve_name(_STACKS[kind])(State(kind))
    return stack


def _key(run: str) -> str:
    """Names a run's files, since its own name may be any text. Runs share no file, so they need no lock."""
    return hashlib.sha256(run.encode()).hexdigest()[:16]


def _target(run: str, worker: int, address: str, **labels: str) -> dict[str, object]:
    return {"targets": [address], "labels": {"run": run, "worker": str(worker), **labels}}


def _final_values(folder: RunFolder, worker: int) -> bytes:
    try:
        return folder.final_metrics(worker).read_bytes() + b"gossiplab_worker_finished 1\n"
    except FileNotFoundError:
        return b"gossiplab_worker_finished 0\n"


def _publish(path: Path, content: bytes | str) -> None:
    write_atomically(path, content, mode=0o644)  # for the container's user, whatever the umask


@contextmanager
def _logged(consequence: str) -> Iterator[None]:
    try:
        yield
    except (RunError, OSError) as error:
        _log.warning("%s: %s", consequence, error)
