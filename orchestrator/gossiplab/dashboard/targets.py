"""Tells Prometheus what to scrape, through the files that monitoring/prometheus/prometheus.yml names.

Each worker has two targets. The live one is the worker itself. The final one is a file that Prometheus serves
to itself, empty until the run ends, and so outlives the worker. Both are listed from the start, because
Prometheus takes up to 10 s to notice a new target.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from gossiplab.dashboard.stack import State
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically


class RunTargets:
    """The targets of one run. Runs share no file, so they need no lock."""

    def __init__(self, state: State, own_address: str, run: str) -> None:
        self._state = state
        self._own_address = own_address
        self._run = run
        self._key = hashlib.sha256(run.encode()).hexdigest()[:16]  # a run's name may be any text
        self._live = state.targets / f"live-{self._key}.json"

    def begin(self, workers: Iterable[int], addresses: Mapping[int, str]) -> None:
        """Replaces whatever an earlier attempt at the run left."""
        for earlier in self._state.served.glob(f"{self._key}-*"):
            _publish(earlier, b"")
        self._serve(dict.fromkeys(workers, b""))
        groups = [self._group(worker, address) for worker, address in addresses.items()]
        _publish(self._live, json.dumps(groups))

    def end(self, folder: RunFolder, workers: int) -> None:
        self._live.unlink(missing_ok=True)
        self._serve({worker: _final_values(folder, worker) for worker in range(workers)})

    def _serve(self, contents: Mapping[int, bytes]) -> None:
        if not self._state.served.exists():
            raise RunError("it has been stopped")
        groups = []
        for worker, content in contents.items():
            name = f"{self._key}-{worker}.txt"  # Prometheus 3 needs the content type that this ending gives
            _publish(self._state.served / name, content)
            groups.append(self._group(worker, self._own_address, __metrics_path__=f"/user/{name}"))
        _publish(self._state.targets / f"final-{self._key}.json", json.dumps(groups))

    def _group(self, worker: int, address: str, **labels: str) -> dict[str, object]:
        return {"targets": [address], "labels": {"run": self._run, "worker": str(worker), **labels}}


def _final_values(folder: RunFolder, worker: int) -> bytes:
    try:
        return folder.final_metrics(worker).read_bytes() + b"gossiplab_worker_finished 1\n"
    except FileNotFoundError:
        return b"gossiplab_worker_finished 0\n"


def _publish(path: Path, content: bytes | str) -> None:
    write_atomically(path, content, mode=0o644)  # for the container's user, whatever the umask
