"""Reads experiment, sweep and topology files as people type them, and refuses what is wrong or ambiguous."""

from gossiplab.configfile.dump import dump_experiment
from gossiplab.configfile.experiment import Config, Loaded, Point, load_experiment, load_graph, load_sweep
from gossiplab.configfile.overrides import Overrides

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
