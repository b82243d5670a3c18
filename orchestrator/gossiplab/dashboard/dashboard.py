"""Starts, finds and stops this user's dashboard, and puts runs on it.

Result files are the record and the dashboard is only a view, so its failure never fails a run: it is logged.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from gossiplab.dashboard.state import Record, State
from gossiplab.dashboard.targets import RunTargets
from gossiplab_node.errors import RunError
from gossiplab_node.runfolder import RunFolder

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
        state = _state(docker)
        if (record := state.read()) and _stack(docker).runs(state, record):
            return cls(docker, record, started_here=False)
        return None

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
        """Removes this stack with its samples, and leaves the user's stack of the other kind alone."""
        with _logged("The dashboard is still up"), self._state.locked():
            _remove(self._docker)

    def _targets(self, run: str) -> RunTargets:
        return RunTargets(self._state, self._record.own_address, run)


def stop_dashboards() -> bool:
    """Removes this user's stacks with their samples. False if there was none."""
    found = [docker for docker in (False, True) if _state(docker).path.exists()]
    for docker in found:
        with _state(docker).locked():
            _remove(docker)
    return bool(found)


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
