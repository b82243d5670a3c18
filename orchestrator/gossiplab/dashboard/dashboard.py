"""Starts, finds and stops this user's dashboard, and puts runs on it.

Result files are the record and the dashboard is only a view, so its failure never fails a run: it is logged.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gossiplab.dashboard.state import Record, State
from gossiplab.dashboard.targets import RunTargets
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError

if TYPE_CHECKING:
    from gossiplab.dashboard.stack import Stack

_log = logging.getLogger(__name__)


class Dashboard:
    """A running stack. Many threads and processes may use it at once, for runs of different names."""

    def __init__(self, docker: bool, record: Record, *, started_here: bool) -> None:
        self._docker, self._record = docker, record
        self._state, self._stack = _state(docker), _stack(docker)
        self.prometheus = record.prometheus
        """Prometheus's base URL."""
        self.address = f"{record.grafana}/d/gossiplab" if record.grafana else f"{record.prometheus}/user/"
        """What to open: Grafana's dashboard, or else a page that leads to Prometheus's own graphs."""
        self.notice = record.notice
        self.started_here = started_here

    @classmethod
    def find(cls, docker: bool) -> Self | None:
        """The running stack, if there is one. It then counts as in use while this command runs."""
        record = _running(docker)
        if record is None:
            return None
        with _logged("Another command may stop the dashboard"):
            _state(docker).add_user()
        return cls(docker, record, started_here=False)

    @classmethod
    def start(cls, docker: bool) -> Self | None:
        """The running stack, or else a new one. None if Prometheus cannot be had."""
        state, stack = _state(docker), _stack(docker)
        if not stack.installed():
            return cls.find(docker)
        with _logged("No dashboard"), state.locked():
            if running := cls.find(docker):
                return running
            _remove(docker)
            try:
                state.create()
                state.add_user()
                record = stack.start(state)
                state.write(record)
            except BaseException:
                _remove(docker)
                raise
            return cls(docker, record, started_here=True)
        return None

    def watch(self, run: str, ports: Mapping[int, int], network: str | None) -> None:
        """Scrapes each worker at its port: on 127.0.0.1, or as `worker-<i>` on the Docker network."""
        with _logged(f"The dashboard cannot show {run}"):
            self._targets(run).begin(ports, self._stack.attach(self._record, ports, network))

    def release(self, run: str, folder: RunFolder, workers: int, network: str | None) -> None:
        """Keeps the final values that the workers wrote, stops scraping them, and leaves their network."""
        with _logged(f"The dashboard cannot keep the final values of {run}"):
            try:
                self._targets(run).end(folder, workers)
            finally:
                self._stack.detach(self._record, network)

    def stop(self) -> None:
        """Removes this stack with its samples, unless another running command uses it."""
        with _logged("The dashboard is still up"), self._state.locked():
            if not _is_needed(self._state):
                _remove(self._docker)

    def _targets(self, run: str) -> RunTargets:
        return RunTargets(self._state, self._record.own_address, run)


def running_dashboards() -> list[Dashboard]:
    """Lists this user's stacks, without counting as a user of them."""
    records = {docker: _running(docker) for docker in (True, False)}
    return [Dashboard(docker, record, started_here=False) for docker, record in records.items() if record]


def stop_dashboards(scope: Path = Path("/")) -> bool:
    """Removes the stacks that commands in or below `scope` have used, and says whether there was one.

    A stack stays while another running command uses it.
    """
    stopped = False
    for docker in (False, True):
        state = _state(docker)
        if not state.path.exists():
            continue
        with state.locked():
            folders = state.users().values()
            ours = not folders or any(folder.is_relative_to(scope) for folder in folders)
            if ours and not _is_needed(state):
                _remove(docker)
                stopped = True
    return stopped


def _running(docker: bool) -> Record | None:
    state = _state(docker)
    record = state.read()
    return record if record and _stack(docker).runs(state, record) else None


def _is_needed(state: State) -> bool:
    """Whether a running command other than this one uses the stack."""
    from gossiplab.runtimes.running_commands import running_commands

    others = state.users().keys() - {os.getpid()}
    return any(command.pid in others for command in running_commands())


def _remove(docker: bool) -> None:
    state = _state(docker)
    if state.path.exists():
        _stack(docker).stop(state)
        state.remove()


def _state(docker: bool) -> State:
    return State("docker" if docker else "local")


def _stack(docker: bool) -> "Stack":
    if docker:
        from gossiplab.dashboard.compose import ComposeStack

        return ComposeStack()
    from gossiplab.dashboard.process import ProcessStack

    return ProcessStack()


@contextmanager
def _logged(consequence: str) -> Iterator[None]:
    try:
        yield
    except (RunError, OSError) as error:
        _log.warning("%s: %s", consequence, error)
