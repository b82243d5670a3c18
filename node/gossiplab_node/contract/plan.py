"""What a runtime tells its workers: the experiment, and where everything is."""

import math
import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError


def default_patience(workers: int, least: float = 10) -> float:
    """Returns GOSSIPLAB_PATIENCE, or else seconds that grow with the workers that have to share a core."""
    given = os.environ.get("GOSSIPLAB_PATIENCE")
    if not given:
        return least * max(1, workers / (4 * (os.cpu_count() or 1)))
    with suppress(ValueError):
        if 1 <= float(given) < math.inf:
            return float(given)
    raise InputError(f"GOSSIPLAB_PATIENCE must be a number of seconds, at least 1, and not `{given}`")


class Plan(BaseModel, frozen=True):
    """One attempt at a run. All paths are as the workers see them.

    A worker is started as `python -m gossiplab_node PLAN_FILE INDEX`.
    """

    experiment: Experiment
    name: str
    """The `run` label of the run's Prometheus metrics."""
    runtime: str
    folder: Path
    """The run folder, which workers write."""
    data: Path
    """The prepared data set, which workers map read-only."""
    addresses: tuple[str, ...]
    """Each worker's gRPC address: `unix:PATH`, or `HOST:PORT`, on which it listens with mutual TLS."""
    certificates: Path | None = None
    """For TCP: the folder in which worker i finds `ca.pem`, `worker-i.pem` and `worker-i.key`."""
    listen: str | None = None
    """The address on which workers listen, where a worker's own name may not resolve yet."""
    store: str | None = None
    """The address of the store (`gossiplab_node.sync`), if each worker has a disk of its own."""
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 0
    """0 takes a free port, which the worker gives in its heartbeat."""
    patience: float = Field(default_factory=lambda plan: default_patience(len(plan["addresses"])))
    """Seconds of silence after which a worker counts as lost."""

    @property
    def start_up_patience(self) -> float:
        """Seconds that a worker may take to start. Many may import torch at once, on few cores."""
        return 30 * self.patience + 5 * self.workers

    @property
    def abandonment(self) -> float:
        """Seconds without the orchestrator, or the store, after which a worker leaves."""
        return 3 * self.patience

    @property
    def workers(self) -> int:
        return len(self.addresses)

    def nodes_of(self, worker: int) -> range:
        return hosted_nodes(worker, self.workers, self.experiment.nodes)

    def worker_of(self, node: int) -> int:
        return ((node + 1) * self.workers - 1) // self.experiment.nodes


def hosted_nodes(worker: int, workers: int, nodes: int) -> range:
    """Workers host consecutive nodes, so that most of a ring's links stay inside one process."""
    return range(worker * nodes // workers, (worker + 1) * nodes // workers)
