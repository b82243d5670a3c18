"""One short file for each algorithm."""

from importlib import import_module

from gossiplab_node.algorithms.algorithm import SILENCE, Algorithm, Peers, Round, Setting
from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec
from gossiplab_node.extensions import load_subclass

__all__ = ["SILENCE", "Algorithm", "AlgorithmSpec", "Peers", "Round", "Setting", "algorithm_class"]


def algorithm_class(name: str) -> type[Algorithm]:
    """The class of a built-in algorithm, or the one that `my.py:Name` names."""
    if name not in ALGORITHMS:
        return load_subclass("algorithm", name, Algorithm)
    module, _, attribute = ALGORITHMS[name].home.partition(":")
    found: type[Algorithm] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
