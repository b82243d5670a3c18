"""Finds the user's own files that a worker must see, so that containers get those and no more."""

import os
from pathlib import Path

from gossiplab.siblings import with_siblings
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import split_plugin


def user_files(experiment: Experiment) -> list[Path]:
    """The plug-ins, the modules and packages beside them that they import, and GOSSIPLAB_MOUNT's paths."""
    found: set[Path] = set()
    for file in {split_plugin(reference)[0] for reference in experiment.plugins()}:
        found |= with_siblings(file)
    for entry in filter(None, os.environ.get("GOSSIPLAB_MOUNT", "").split(os.pathsep)):
        if not (path := Path(entry).expanduser().resolve()).exists():
            raise InputError(f"GOSSIPLAB_MOUNT names {path}, which does not exist")
        found.add(path)
    return sorted(path for path in found if found.isdisjoint(path.parents))
