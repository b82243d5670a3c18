"""The revisions of those parts of gossiplab that decide a run's numbers.

A fix that changes results raises its part's revision. A sweep then runs the points that use the part again, and
`gossiplab.load` keeps the runs from before and after apart. An algorithm's revision is in its `spec`.
"""

from collections.abc import Mapping
from typing import Any

from gossiplab.source.traces import algorithm_spec
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.plugins import is_plugin

_REVISIONS = {"own_model": 1, "own_algorithm": 1, "own_codec": 1, "length": 1}
"""A built-in model is at revision 1 unless it is listed here."""


def parts_of(experiment: Experiment) -> list[str]:
    algorithm, model = str(experiment.algorithm.name), experiment.model.name
    codec = experiment.algorithm.compressor
    parts = [
        "own_algorithm" if is_plugin(algorithm) else algorithm,
        "own_model" if is_plugin(model) else model,
    ]
    if codec and is_plugin(codec.name):
        parts.append("own_codec")
    if not experiment.train.steps:
        parts.append("length")
    return parts


def revision(part: str) -> int:
    return ALGORITHMS[part].revision if part in ALGORITHMS else _REVISIONS.get(part, 1)


def present_revisions(experiment: Experiment) -> dict[str, int]:
    """The user's own algorithm also has the revision of the built-in one that it extends."""
    parts = parts_of(experiment)
    if "own_algorithm" in parts:
        spec = algorithm_spec(str(experiment.algorithm.name)) or {}
        parts += [name for name, built_in in ALGORITHMS.items() if built_in.home == spec.get("home")]
    return {part: revision(part) for part in parts}


def continued(recorded: Mapping[str, Any], has_checkpoint: bool) -> dict[str, Any]:
    """The revisions of a run whose training goes on now. One that spans two is marked, as in `0+1`."""
    revisions = dict(recorded)
    for part in recorded.keys() - {"length"}:  # a run keeps the length that it began with
        if not has_checkpoint:
            revisions[part] = revision(part)
        elif str(recorded[part]).rpartition("+")[2] != str(revision(part)):
            revisions[part] = f"{recorded[part]}+{revision(part)}"
    return revisions
