"""Reads experiment, sweep and topology files as people type them, and refuses what is wrong or ambiguous."""

from gossiplab.loading.dump import dump_experiment
from gossiplab.loading.experiment import Config, Loaded, Point, load_experiment, load_graph, load_sweep
from gossiplab.loading.settings import Overrides

__all__ = [
    "Config",
    "Loaded",
    "Overrides",
    "Point",
    "dump_experiment",
    "load_experiment",
    "load_graph",
    "load_sweep",
]
