"""A testbed for decentralized and federated learning.

>>> results = gossiplab.sweep("quickstart", {"seed": [0, 1, 2], "topology": ["ring", "torus"]})
>>> results.runs.groupby("topology").accuracy_mean.mean()
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["InputError", "Results", "RunError", "load", "run", "sweep"]

if TYPE_CHECKING:
    from gossiplab.api import load, run, sweep
    from gossiplab.results import Results
    from gossiplab_node.errors import InputError, RunError
else:
    # Imported on first use, since every command passes through this file. No module may take one of these names.
    _HOMES = {
        **dict.fromkeys(("load", "run", "sweep"), "gossiplab.api"),
        **dict.fromkeys(("InputError", "RunError"), "gossiplab_node.errors"),
        "Results": "gossiplab.results",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'gossiplab' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return sorted([*globals(), *__all__])
