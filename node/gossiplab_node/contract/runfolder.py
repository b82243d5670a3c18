"""The layout of a run folder. docs/results.md describes each file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gossiplab_node.contract.names import worker_name
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def code(self) -> Path:
        """The copy of the user's code from which the run is loaded."""
        return self.path / "code"

    @property
    def live(self) -> Path:
        """Holds what matters only while workers run: the plan, heartbeats and failures."""
        return self.path / ".live"

    @property
    def plan(self) -> Path:
        return self.live / "plan.json"

    @property
    def lease(self) -> Path:
        """The supervisor keeps changing this file. Workers leave when it stops."""
        return self.live / "lease"

    def heartbeat(self, worker: int) -> Path:
        return self.live / f"heartbeat-{worker}.json"

    def failure(self, worker: int) -> Path:
        return self.live / f"failure-{worker}.json"

    def table(self, name: str) -> Path:
        """`metrics`, `average`, `links`, `classes` or `pruning`."""
        return self.path / f"{name}.csv"

    def model(self, node: int) -> Path:
        return self.path / "models" / f"node-{node}.safetensors"

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step}"

    def checkpoint_file(self, step: int, node: int) -> Path:
        return self.checkpoint(step) / f"node-{node}.safetensors"

    def log(self, worker: int) -> Path:
        return self.path / "logs" / f"{worker_name(worker)}.log"

    def final_metrics(self, worker: int) -> Path:
        """The worker's Prometheus metrics as they stood when it finished."""
        return self.live / f"{worker_name(worker)}.prom"

    def read_summary(self) -> dict[str, Any]:
        try:
            summary: dict[str, Any] = json.loads(self.summary.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is not a run folder: it has no summary.json") from None
        except ValueError as error:
            raise InputError(f"{self.summary} is damaged: {error}") from None
        if not isinstance(summary, dict):
            raise InputError(f"{self.summary} is damaged: it holds no mapping")
        if summary.get("format") != FORMAT:
            raise InputError(f"{self.path} has format {summary.get('format')}; this version reads {FORMAT}")
        return summary

    def is_trained(self) -> bool:
        """Whether the final models and their figures are saved. A pruning study may still be to come."""
        return self.summary.exists() and "train_seconds" in self.read_summary()

    def update_summary(self, **figures: Any) -> None:
        earlier = self.read_summary() if self.summary.exists() else {"format": FORMAT}
        write_atomically(self.summary, json.dumps(earlier | figures, indent=2) + "\n", durable=True)
