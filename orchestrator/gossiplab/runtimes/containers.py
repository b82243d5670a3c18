"""What a worker's container is like on any runtime: its ports, code, files, limits and log."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import gossiplab_node
from gossiplab.runtimes.runtime import Job
from gossiplab_node.contract.plan import hosted_nodes
from gossiplab_node.contract.usercode import Code
from gossiplab_node.errors import InputError
from gossiplab_node.topology.build import build_graph
from gossiplab_node.topology.graph import Limits

GRPC_PORT = 50051
METRICS_PORT = 9100
PROBE = ["python3", "-m", "gossiplab_node.worker.probe"]
PROBE_PERIOD = 30
"""The seconds between health checks, each of which starts an interpreter."""


class PlainDumper(yaml.CSafeDumper):
    """Writes everything out. Compose refuses a large file that is mostly made of aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def node_package() -> Iterator[tuple[str, bytes]]:
    """Yields each file of this environment's `gossiplab_node`, under the name that it is imported from."""
    package = Path(gossiplab_node.__file__).parent
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path.relative_to(package.parent).as_posix(), path.read_bytes()


def add_to_log(job: Job, worker: int, text: str) -> None:
    """Appends what only the runtime saw, such as an import that failed before the worker opened its log."""
    if text:
        log = job.folder.log(worker)
        log.parent.mkdir(exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            print(text.rstrip("\n"), file=file)


def node_limits(job: Job) -> list[Limits]:
    graph = build_graph(job.experiment.topology, job.experiment.nodes, job.experiment.seed)
    return [graph.limits(node) for node in range(job.experiment.nodes)]


def worker_limits(nodes: list[Limits], workers: int) -> Iterator[Limits]:
    """A worker gets the sum of its nodes' limits, or none if one of them has none."""
    for worker in range(workers):
        cpus, memory = zip(*(nodes[node] for node in hosted_nodes(worker, workers, len(nodes))), strict=True)
        yield Limits(round(sum(cpus), 6) if all(cpus) else None, int(sum(memory)) if all(memory) else None)


def user_files(job: Job) -> list[Path]:
    """Returns the user's files that plug-ins may open, so that containers get those and no more.

    They are GOSSIPLAB_MOUNT's paths, and the imported modules and packages that still exist. Code is loaded from
    the run's copy, so the latter serve only paths that start at `__file__`, such as those of a package's tables.
    """
    code = Code.open(job.folder.code, job.experiment)
    found: set[Path] = set()
    if code:
        found = {code.modules[key].file for key in code.imported}
        packages = {file.parent for file in found if file.name == "__init__.py"}
        # A package that holds the run is a whole project, with its data and all its results.
        found |= packages.difference(job.folder.path.parents)
        found = set(filter(Path.exists, found))
    for entry in filter(None, os.environ.get("GOSSIPLAB_MOUNT", "").split(os.pathsep)):
        path = Path(entry).expanduser().resolve()
        if not path.exists():
            raise InputError(f"GOSSIPLAB_MOUNT names {path}, which does not exist")
        found.add(path)
    return sorted(path for path in found if found.isdisjoint(path.parents))
