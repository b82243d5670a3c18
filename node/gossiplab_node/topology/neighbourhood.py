"""All that one node knows of the graph."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Neighbourhood:
    """One node's view in one round. Everything is in id order."""

    weights: Mapping[int, float]
    """The node's row of W: its sources and itself."""
    sources: tuple[int, ...]
    """Whom it hears."""
    targets: tuple[int, ...]
    """Who hears it."""
