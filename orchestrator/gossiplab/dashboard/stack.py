"""What a Prometheus process and a compose project have in common."""

import time
from collections.abc import Callable, Mapping
from http.client import HTTPConnection, HTTPException
from typing import Protocol

from gossiplab.dashboard.state import Record, State
from gossiplab_node.errors import RunError

START_SECONDS = 60


class Stack(Protocol):
    def installed(self) -> bool:
        """False if there is plainly no Prometheus to start."""

    def start(self, state: State) -> Record:
        """Returns when Prometheus is ready. If it raises, `stop` removes what it had started."""

    def runs(self, state: State, record: Record) -> bool: ...

    def stop(self, state: State) -> None:
        """Needs no record, so that it also clears up after a start that was killed halfway."""

    def attach(self, record: Record, ports: Mapping[int, int], network: str | None) -> dict[int, str]:
        """Lets Prometheus reach the workers, and returns the `HOST:PORT` of each."""

    def detach(self, record: Record, network: str | None) -> None: ...


def wait_until_ready(port: Callable[[], int | None]) -> int:
    """`port` gives Prometheus's port on 127.0.0.1, or None while it has none, and raises if it has ended."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        if (number := port()) and _is_ready(number):
            return number
        time.sleep(0.05)
    raise RunError(f"Prometheus was not ready after {START_SECONDS} s")


def _is_ready(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=2)  # urllib would follow http_proxy
    try:
        connection.request("GET", "/-/ready")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
