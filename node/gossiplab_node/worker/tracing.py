"""Finds out which of the user's modules some plug-ins import, by loading and calling them.

`python -m gossiplab_node.worker.tracing` imports torch once. For each `Request` on its input it forks a process that
writes a `Trace`, and prints an empty line when that process has ended.
"""

import asyncio
import os
import re
import sys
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
    """If it is given, the plug-ins are also called, on the prepared `data`."""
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
    """The `spec` of the plug-in, if the request has no experiment."""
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
        """Loads and rehearses the plug-ins. For the metrics, `training` holds what was imported without them."""
        for plugin in plugins:
            try:
                found = load_plugin(plugin)
                if experiment is None and getattr(found, "spec", None) is not None:
                    self._trace.spec = found.spec.model_dump(mode="json")
            except (Exception, SystemExit) as error:
                self._trace.error = describe_failure(plugin, error)
        self._save(training)  # The rehearsal may end the process.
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
        """Returns the imported modules, and those of the user's others whose names occur in any that is returned.

        A run may import these later, such as in a branch that the rehearsal did not take.
        """
        found = {name: source.file for (at, name), source in self._sources.loaded.items() if at == folder}
        imported, unread = set(found), set(found)
        words: set[str] = set()
        while unread and self._request.experiment:
            text = b" ".join(Source.read(found[name]).text for name in unread)
            new_words = set(re.findall(r"\w+", text.decode(errors="replace"))) - words
            words |= new_words
            unread = set()
            for name in (new_words | _submodules(found, words)) - found.keys():
                file = self._find(folder, name, found)
                if file:
                    found[name] = file
                    unread.add(name)
        # A folder without `__init__.py` counts as a package only if a module in it is needed.
        needed = imported | {name.rpartition(".")[0] for name in found}
        return {name: file for name, file in found.items() if name in needed or file.exists()}

    def _find(self, folder: Path, name: str, found: dict[str, Path]) -> Path | None:
        """Returns the user's module of this name. Its package is in `found`, but may not have been imported."""
        package, _, last = name.rpartition(".")
        if last.startswith("__") or name in ("gossiplab", "gossiplab_node"):
            return None
        home = found[package].parent if package else None
        file = users_file(self._sources.scopes[folder].search(last, [str(home)] if home else None))
        return file if file and (home is None or file.is_relative_to(home)) else None


def _submodules(modules: dict[str, Path], words: set[str]) -> set[str]:
    """Returns the dotted names of the entries of the packages among `modules` that are named by one of `words`."""
    return {
        f"{package}.{path.stem}"
        for package, file in modules.items()
        if file.name == "__init__.py" and not package.endswith(".py")
        for path in file.parent.glob("*")
        if path.stem in words
    }


def serve() -> None:
    import_module("gossiplab_node.tasks.task")
    for line in sys.stdin.buffer:
        request = Request.model_validate_json(line)
        if request.experiment and request.experiment.train.optimizer.name != "sgd":
            import_module("torch._dynamo")  # torch's optimizers import it, which is slow in every child.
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
    os._exit(0)  # An ordinary exit would wait for torch to unload.


if __name__ == "__main__":
    serve()
