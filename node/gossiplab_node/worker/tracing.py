"""Finds out which of the user's modules some plug-ins import, by loading and calling them.

`python -m gossiplab_node.worker.tracing` imports torch once. For each `Request` on its input it forks a process that
writes a `Trace`, and prints an empty line when that process has ended.
"""

import asyncio
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.usercode import module_key, plugin_folders
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import (
    Source,
    Sources,
    describe_failure,
    load_plugin,
    loading_from,
    users_file,
)


class Request(BaseModel):
    plugins: list[str]
    experiment: Experiment | None = None
    """With it, the plug-ins are also called, on the prepared `data`."""
    data: Path | None = None
    out: Path
    cwd: Path
    environment: dict[str, str]


class Trace(BaseModel):
    files: dict[str, Path] = {}
    """The user's modules, by their paths in a run's copy of the code."""
    imported: set[str] = set()
    for_metrics: set[str] = set()
    spec: dict[str, Any] | None = None
    """That of the first plug-in, if the request has no experiment."""
    error: str | None = None


class _Tracer:
    def __init__(self, request: Request) -> None:
        self._request, self._sources, self._trace = request, Sources(), Trace()
        self._folders = plugin_folders(request.plugins)

    def run(self) -> None:
        """A failure is noted and passed over. In a run, the workers meet it again and report it."""
        experiment = self._request.experiment
        with loading_from(self._sources):
            if experiment is None:
                self._try(self._request.plugins, None)
                return
            train = experiment.train.model_copy(update={"metrics": ()})
            others = [*self._request.plugins]
            for metric in experiment.train.metrics:
                others.remove(metric)
            self._try(others, experiment.model_copy(update={"train": train}))
            if experiment.train.metrics:
                training = self._trace.imported
                self._try(list(experiment.train.metrics), experiment, training)

    def _try(
        self, plugins: list[str], experiment: Experiment | None, training: set[str] | None = None
    ) -> None:
        for plugin in plugins:
            try:
                found = load_plugin(plugin)
                if experiment is None and getattr(found, "spec", None) is not None:
                    self._trace.spec = found.spec.model_dump(mode="json")
            except (Exception, SystemExit) as error:
                self._trace.error = describe_failure(plugin, error)
        self._save(training)  # the call below may end the process
        if experiment is not None:
            try:
                self._rehearse(experiment)
            except (Exception, SystemExit) as error:
                self._trace.error = str(error)
            self._save(training)

    def _rehearse(self, experiment: Experiment) -> None:
        import torch

        from gossiplab_node.tasks import build_task
        from gossiplab_node.training.rehearsal import rehearse

        assert self._request.data is not None
        asyncio.run(rehearse(build_task(experiment, self._request.data, torch.device("cpu"))))

    def _save(self, training: set[str] | None) -> None:
        trace = self._trace
        loaded = [(folder, name) for folder, name in self._sources.loaded if folder in self._folders]
        trace.imported = {module_key(self._folders.index(folder), name) for folder, name in loaded}
        trace.for_metrics = set() if training is None else trace.imported - training
        for number, folder in enumerate(self._folders):
            trace.files |= {
                module_key(number, name): file for name, file in self._within_reach(folder).items()
            }
        write_atomically(self._request.out, trace.model_dump_json())

    def _within_reach(self, folder: Path) -> dict[str, Path]:
        """The imported modules, and the user's others whose names occur in them, which a run may import later."""
        found = {name: source.file for (at, name), source in self._sources.loaded.items() if at == folder}
        words: set[str] = set()
        read: set[str] = set()
        while found.keys() - read and self._request.experiment:
            texts = (Source.read(found[name]).text for name in found.keys() - read)
            names = set(re.findall(r"\w+", b" ".join(texts).decode(errors="replace"))) - words
            words |= names
            read |= found.keys()
            for package, known in found.items():
                if known.name == "__init__.py" and not package.endswith(".py"):
                    with suppress(OSError):
                        names |= {
                            f"{package}.{path.stem}" for path in known.parent.iterdir() if path.stem in words
                        }
            for name in names - found.keys() - {"gossiplab", "gossiplab_node"}:
                package, _, last = name.rpartition(".")
                path = [str(found[package].parent)] if package else None
                # By its last name alone, since the package that it is in may not have been imported.
                file = users_file(self._sources.scopes[folder].search(last, path))
                if (
                    file
                    and not last.startswith("__")
                    and (not package or file.is_relative_to(found[package].parent))
                ):
                    found[name] = file
        packages = {name.rpartition(".")[0] for name in found}
        return {
            name: file
            for name, file in found.items()
            if file.exists() or name in packages or (folder, name) in self._sources.loaded
        }


def serve() -> None:
    import_module("gossiplab_node.tasks.task")
    for line in sys.stdin.buffer:
        request = Request.model_validate_json(line)
        if request.experiment and request.experiment.train.optimizer.name != "sgd":
            import_module("torch._dynamo")  # torch's optimizers do, and it takes long
        child = os.fork()
        if child == 0:
            try:
                for stream in (0, 1):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                os.chdir(request.cwd)
                os.environ.clear()
                os.environ.update(request.environment)
                _Tracer(request).run()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        os.write(1, b"\n")
    os._exit(0)  # torch takes long to unload


if __name__ == "__main__":
    serve()
