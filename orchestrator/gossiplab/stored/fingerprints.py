"""Tells whether two runs are the same experiment, wherever its files lie and whichever version reads them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gossiplab.datasets import data_fingerprint
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.usercode import worker_plugins
from gossiplab_node.plugins import is_plugin, split_plugin

_APART = ("checkpoint", "pruning")


def fingerprint(
    experiment: Experiment, data: Path | None = None, describe: Callable[[Path], str] = lambda file: file.name
) -> str:
    """Returns a hash of the settings and the samples.

    `data` is the prepared form of the user's own data, if that is known. `describe` gives the text that stands
    for a plug-in's file.

    Keys at their default are left out, so a version that adds a key changes no fingerprint. So are
    `checkpoint`, which decides no figure, and `pruning`, whose cells can be added to a trained run.
    """
    algorithm = experiment.algorithm
    usual = dict(AlgorithmConfig(name=algorithm.name).resolved(experiment.topology.is_directed))
    unchanged = {key: True for key, value in algorithm if key != "name" and value == usual[key]}
    settings = experiment.model_dump(
        mode="json", exclude_defaults=True, exclude={**dict.fromkeys(_APART, True), "algorithm": unchanged}
    )
    # An interval of 100 steps is left out, as it was when it was the default.
    train = settings.pop("train", {}) | {"eval_every": experiment.train.eval_every}
    if train["eval_every"] == 100:
        del train["eval_every"]
    if train:
        settings["train"] = train
    settings["data"] = settings.get("data", {}) | {"name": data_fingerprint(experiment.data, data)}
    text = json.dumps(settings, sort_keys=True)
    for plugin in worker_plugins(experiment):
        file, name = split_plugin(plugin)
        text = text.replace(json.dumps(plugin), json.dumps(f"{describe(file)}:{name}"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def with_code(settings: str, digests: Mapping[str, str]) -> str:
    """The fingerprint of a run: that of its settings, joined with the hashes of the user's modules."""
    if not digests:
        return settings
    return hashlib.sha256(json.dumps([settings, digests], sort_keys=True).encode()).hexdigest()[:16]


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
