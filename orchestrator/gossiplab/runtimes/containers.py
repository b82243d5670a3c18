"""What a worker's container is like on any runtime: its ports, code, limits and last words."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import gossiplab_node
from gossiplab.runtimes.runtime import Job
from gossiplab_node.contract.plan import hosted_nodes
from gossiplab_node.topology.build import build_graph
from gossiplab_node.topology.graph import Limits

GRPC_PORT = 50051
METRICS_PORT = 9100
PROBE = ["python3", "-m", "gossiplab_node.worker.probe"]
PROBE_PERIOD = 30
"""In seconds. Each check starts an interpreter."""


class PlainDumper(yaml.CSafeDumper):
    """Writes everything out. Compose refuses a large file that is mostly made of aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def node_package() -> Iterator[tuple[str, bytes]]:
    """Each file of this environment's `gossiplab_node`, under the name that it is imported from."""
    package = Path(gossiplab_node.__file__).parent
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path.relative_to(package.parent).as_posix(), path.read_bytes()


def add_to_log(job: Job, worker: int, words: str) -> None:
    """What only the container's runtime knows, such as a failed import, which comes before the worker opens its log."""
    if words:
        (log := job.folder.log(worker)).parent.mkdir(exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            print(words.rstrip("\n"), file=file)


def node_limits(job: Job) -> list[Limits]:
    graph = build_graph(job.experiment.topology, job.experiment.nodes, job.experiment.seed)
    return [graph.limits(node) for node in range(job.experiment.nodes)]


def worker_limits(nodes: list[Limits], workers: int) -> Iterator[Limits]:
    """A worker gets the sum of its nodes' limits, or none if one of them has none."""
    for worker in range(workers):
        cpus, memory = zip(*(nodes[node] for node in hosted_nodes(worker, workers, len(nodes))), strict=True)
        yield Limits(round(sum(cpus), 6) if all(cpus) else None, int(sum(memory)) if all(memory) else None)
