"""One short file for each algorithm."""

import inspect
from importlib import import_module

from gossiplab_node.algorithms.algorithm import SILENCE, Algorithm, Peers, Round, Setting
from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin, load_plugin

__all__ = ["SILENCE", "Algorithm", "AlgorithmSpec", "Peers", "Round", "Setting", "algorithm_class"]


def algorithm_class(name: str) -> type[Algorithm]:
    """The class of a built-in algorithm, or the one that `my.py:Name` names."""
    if is_plugin(name):
        found = load_plugin(name)
    else:
        module, _, attribute = ALGORITHMS[name].home.partition(":")
        found = getattr(import_module(f"{__name__}.{module}"), attribute)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"algorithm: {name} must be a subclass of gossiplab_node.algorithms.Algorithm")
    if inspect.isabstract(found):
        raise InputError(f"algorithm: {name} must define `async def communicate(self, peers, round)`")
    return found
