"""From a file and its overrides to experiments that are known to be runnable."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gossiplab.configfile.dump import dump_inline
from gossiplab.configfile.entry import Entry, Key, Origin
from gossiplab.configfile.keys import clean, expand, find, put, section_at
from gossiplab.configfile.lookup import Topologies, find_file, namesake_notices, read_mapping
from gossiplab.configfile.overrides import (
    DATA,
    SILENT,
    Override,
    Overrides,
    apply,
    read_overrides,
    replacement_notices,
)
from gossiplab.configfile.sweep import Sweep
from gossiplab.configfile.validation import validate, where
from gossiplab.paths import SHIPPED
from gossiplab.source.traces import algorithm_spec
from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec
from gossiplab_node.config.experiment import MAX_NODES, Experiment
from gossiplab_node.config.section import spelling
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin
from gossiplab_node.topology import Graph, build_graph
from gossiplab_node.topology.outage import check_faults
from gossiplab_node.topology.suitability import check_suitable

Config = str | Path | Mapping[str, Any]
"""A path, the name of a shipped file, or such a file's content."""


@dataclass(frozen=True)
class Loaded:
    experiment: Experiment
    """Resolved, with its topology written in and its paths absolute. Its algorithm suits its graph."""
    name: str
    notices: list[str]
    """What the user should know before it runs."""


@dataclass(frozen=True)
class Point:
    """One run of a sweep."""

    keys: dict[str, Any]
    """Its `label`, and each swept key that it reads. A list or mapping is given as one line of YAML."""
    loaded: Loaded


def load_experiment(config: Config, overrides: Overrides = ()) -> Loaded:
    """The experiment without its sweep."""
    file = _File(config, overrides)
    for key, values in file.sweep.listed.items():
        origin = next(override.entry.origin for value in values for override in value)
        raise origin.error("takes one value; `gossiplab sweep` takes a list", key)
    loaded = file.load([])
    if not file.sweep.is_empty:
        loaded.notices.append("This is one run, without the file's sweep; `gossiplab sweep` runs all of it.")
    return loaded


def load_sweep(config: Config, overrides: Overrides = ()) -> list[Point]:
    """Every run of the sweep, each once. A file without a sweep gives one run, with no keys."""
    file = _File(config, overrides)
    points: dict[str, Point] = {}
    for label, swept in file.sweep.expand():
        try:
            loaded = file.load(swept)
        except InputError as error:
            if not swept:
                raise
            typed = (f"{'.'.join(key)}={dump_inline(entry.plain())}" for key, entry in swept)
            raise InputError(f"{error}\nIn the sweep's run with {' '.join(typed)}") from None
        point = Point(({} if label is None else {"label": label}) | _swept_keys(loaded, swept), loaded)
        twin = points.setdefault(repr(sorted(point.keys.items())), point)
        if twin.loaded.experiment != loaded.experiment:
            cause = f"two different runs would both be called {point.keys}; give each a `label` or a `name`"
            raise file.tree.origin._replace(line=None).error(cause, ["sweep"])
    distinct: dict[tuple[object, str], Point] = {}
    for point in points.values():
        distinct.setdefault((point.keys.get("label"), point.loaded.experiment.model_dump_json()), point)
    return list(distinct.values())


def load_graph(reference: str | Path, nodes: int | None = None, seed: int = 0) -> Graph:
    """The graph of a shipped topology, or of the file at a path from the current folder."""
    given = {"topology": reference, "nodes": nodes, "seed": seed, "algorithm": "local"}
    experiment = _File(given, (), source="").load([]).experiment
    return build_graph(experiment.topology, experiment.nodes, experiment.seed)


class _File:
    def __init__(self, config: Config, overrides: Overrides, source: str = "the experiment") -> None:
        path, self._notices = None, []
        if isinstance(config, str | os.PathLike):
            path = find_file(os.fspath(config), Path(), "configs")
            self._notices += namesake_notices(os.fspath(config), Path(), path)
            self.name, document = path.stem, read_mapping(path, "nodes: 8")
        else:
            self.name, document = "experiment", Entry.of(config, Origin(source, Path.cwd()))
        self._is_shipped = document.origin.folder.resolve() == SHIPPED / "configs"
        keys = dict(document.value)
        section = keys.pop(next((key for key in keys if spelling(key) == "sweep"), "sweep"), None)
        self.tree = clean(Entry(keys, document.origin))
        self.sweep = Sweep(section, read_overrides(overrides))
        self._notices += replacement_notices(self.tree, self.sweep.fixed)
        self._topologies = Topologies(experiment_file=path)
        self._graph_notices: dict[Hashable, list[str]] = {}

    def load(self, swept: Sequence[Override]) -> Loaded:
        overrides = [*swept, *self.sweep.fixed]
        tree = apply(self.tree, overrides)
        topology = find(tree, ("topology",))
        if topology:
            tree = put(tree, ("topology",), self._topologies.inline(topology))
        given = validate(tree)
        if given.data.options and not is_plugin(given.data.name):
            key, options = tree.nearest(("data", "options"))
            raise options.origin.error(f"{given.data.name} takes none; they are for a my_data.py:load", key)
        try:
            given, notices = self._fit_shipped_algorithm(given, overrides)
            spec = _spec_of(given.algorithm.name) if given.algorithm.name else None
            experiment = given.resolved(spec)
            notices += self._notices + self._topologies.notices + self._check_graph(experiment)
        except InputError as error:
            involved = [find(tree, key) for key in (("topology",), ("nodes",), ("algorithm", "name"))]
            raise Origin(where(*filter(None, involved)), Path()).error(str(error)) from None
        if not experiment.algorithm.local_epochs and experiment.train.steps:
            notices += experiment.length(1).notices
        notices += replacement_notices(self.tree, [override for override in swept if override.key == DATA])
        read = dict(experiment.algorithm)
        dropped = [key for key, value in given.algorithm if value is not None and read[key] is None]
        if dropped:
            keys = ", ".join(f"algorithm.{key}" for key in dropped)
            notices.append(f"{experiment.algorithm.name} does not read {keys}.")
        trigger = experiment.algorithm.trigger
        if trigger and trigger.name != "adaptive" and SILENT in dict(overrides):
            notices.append(f"The {trigger.name} trigger does not read algorithm.trigger.silent.")
        return Loaded(experiment, self.name, notices)

    def _fit_shipped_algorithm(
        self, given: Experiment, overrides: Sequence[Override]
    ) -> tuple[Experiment, list[str]]:
        """A shipped file's algorithm, which the user did not choose, gives way to a topology that they did."""
        name, topology = given.algorithm.name, given.topology
        is_chosen = any(override.covers(("algorithm", "name")) for override in overrides)
        if is_chosen or not self._is_shipped or name is None:
            return given, []
        needs = ALGORITHMS[name].needs
        if not (("undirected" in needs and topology.is_directed) or ("fixed" in needs and topology.varies)):
            return given, []
        other = given.algorithm.default_name(topology.is_directed, topology.varies)
        algorithm = given.algorithm.model_copy(update={"name": other})
        notice = f"{name} cannot run on the topology {topology.name}, so this run uses {other}."
        return given.model_copy(update={"algorithm": algorithm}), [notice]

    def _check_graph(self, experiment: Experiment) -> list[str]:
        topology, nodes, algorithm = experiment.topology, experiment.nodes, str(experiment.algorithm.name)
        if nodes > MAX_NODES:
            raise InputError(f"{topology.name} has {nodes:,} nodes; the limit is {MAX_NODES:,}")
        seed = experiment.seed if topology.kind == "expander" else 0
        case = (topology.model_dump_json(), nodes, seed, algorithm, experiment.faults)
        if case not in self._graph_notices:
            spec, graph = _spec_of(algorithm), build_graph(topology, nodes, seed)
            check_faults(experiment.faults, spec, graph)
            self._graph_notices[case] = check_suitable(algorithm, spec, graph)
        return self._graph_notices[case]


def _spec_of(name: str) -> AlgorithmSpec:
    if name in ALGORITHMS:
        return ALGORITHMS[name]
    return AlgorithmSpec.model_validate(algorithm_spec(name) or {})


def _swept_keys(loaded: Loaded, overrides: Sequence[Override]) -> dict[str, Any]:
    """Values are taken from the experiment, so `CIFAR-10` is `cifar10`, and an override shows."""
    keys = {}
    dumped = loaded.experiment.dump()
    for key, entry in overrides:
        value: Any = dumped
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        value = _as_given(value, entry, key)
        if value is not None:
            keys[".".join(key)] = dump_inline(value) if isinstance(value, dict | list) else value
    return keys


def _as_given(value: Any, entry: Entry, key: Key) -> Any:
    """Returns those parts of the resolved `value` that `entry` sets, in their shortest form."""
    if isinstance(value, str):
        return value.removeprefix(f"{entry.origin.folder.resolve()}{os.sep}")
    section = section_at(key)
    if not isinstance(value, dict) or not section:
        return value
    if entry.value is None:
        return None
    parts = {
        name: _as_given(value[name], item, (*key, name))
        for name, item in expand(entry, section).value.items()
        if name in value
    }
    if parts.keys() == {"name"}:
        return parts["name"]
    is_constant = parts.keys() == {"name", "scale"} and parts["name"] == "constant"
    return parts["scale"] if is_constant else parts
