"""Tells whether two runs are the same experiment, wherever its files lie and whichever version reads them."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gossiplab.datasets import data_fingerprint
from gossiplab.siblings import with_siblings
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.plugins import is_plugin, split_plugin

_APART = ("checkpoint", "pruning")


def fingerprint(experiment: Experiment) -> str:
    """Changes when the experiment does, or its data, or the user's code that it names or that code imports.

    Keys at their default are left out, so a version that adds a key changes no fingerprint. So are
    `checkpoint`, which decides no figure, and `pruning`, whose cells can be added to a trained run.
    """
    algorithm = experiment.algorithm
    usual = dict(AlgorithmConfig(name=algorithm.name).resolved(experiment.topology.is_directed))
    unchanged = {key: True for key, value in algorithm if key != "name" and value == usual[key]}
    settings = experiment.model_dump(
        mode="json", exclude_defaults=True, exclude={**dict.fromkeys(_APART, True), "algorithm": unchanged}
    )
    settings["data"] = settings.get("data", {}) | {"name": data_fingerprint(experiment.data)}
    text = json.dumps(settings, sort_keys=True)
    for plugin in set(experiment.plugins()):
        file, name = split_plugin(plugin)
        text = text.replace(json.dumps(plugin), json.dumps(f"{_code_digest(file)}:{name}"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _code_digest(plugin: Path) -> str:
    files = {file for path in with_siblings(plugin) for file in (*path.rglob("*.py"), path) if file.is_file()}
    digest = hashlib.sha256(plugin.name.encode())
    for file in sorted(files):
        digest.update(bytes(file.relative_to(plugin.parent)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def has_same_defaults(stored: dict[str, Any], experiment: Experiment) -> bool:
    """Whether a run's config.yaml agrees with an experiment of its fingerprint, which is blind to defaults."""
    now = dict(_leaves(experiment.dump()))
    return all(
        now.get(key) == value
        for key, value in _leaves(stored)
        if key[0] not in _APART and key != ("data", "name") and not is_plugin(str(value))
    )


def _leaves(value: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, (*key, name))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield from _leaves({str(place): item for place, item in enumerate(value)}, key)
    else:
        yield key, value
