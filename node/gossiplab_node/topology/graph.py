"""What every graph answers, whether it is fixed or changes each round."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from gossiplab_node.config.link import LinkConfig, LinkShape
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology.neighbourhood import Neighbourhood

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

MAX_LINKS = 4_000_000
QUICK_DENSE_NODES = 1000
"""Up to here, what needs the dense matrix takes about a second at most."""


def check_link_count(name: str, nodes: int, links: int) -> None:
    if links > MAX_LINKS:
        raise InputError(f"{name} has {links:,} links at {nodes:,} nodes; the limit is {MAX_LINKS:,}")


class Limits(NamedTuple):
    """A node's cores and bytes of memory; None sets no limit."""

    cpus: float | None
    memory: int | None


class Graph(ABC):
    """Nodes 0 to N-1. Mixing is x ← W·x, and W[i, j] is above 0 only if i is j or hears j.

    Every row of W sums to 1. On an undirected graph W is symmetric, so mixing keeps the mean.
    """

    def __init__(self, config: TopologyConfig, nodes: int) -> None:
        self.config = config
        self.name = config.name
        self.nodes = nodes
        self.directed = config.is_directed
        self.varies = config.varies

    @abstractmethod
    def neighbourhood(self, node: int, round: int = 0) -> Neighbourhood: ...

    @abstractmethod
    def links(self) -> list[tuple[int, int]]:
        """Every (sender, receiver) that any round may use, sorted."""

    @abstractmethod
    def has_link(self, sender: int, receiver: int) -> bool: ...

    @property
    @abstractmethod
    def spectral_gap(self) -> float:
        """1 - |λ₂|. If W varies, 1 - √λ₂ of the mean of WᵀW, which is the same for a fixed symmetric W."""

    @property
    @abstractmethod
    def beta(self) -> float:
        """The largest |1 - λ| of W."""

    def influence(self) -> NDArray[float64]:
        """Each node's weight in the network's mean model after endless mixing. They sum to 1."""
        import numpy as np

        return np.full(self.nodes, 1 / self.nodes)

    def keeps_mean(self) -> bool:
        """Whether the columns of W sum to 1 too."""
        return True

    def cut_off(self) -> list[int]:
        """The nodes outside the largest part that links join, whichever way they point."""
        return []

    def heard_by_all(self) -> Sequence[int]:
        """The nodes whose data can reach every node."""
        return range(self.nodes)

    def ring_order(self) -> list[int] | None:
        """A cycle through all nodes along lasting links, from node 0; None if a short search finds none."""
        return None

    def hub(self) -> int | None:
        """The first node with lasting links to and from all others."""
        return None

    def matrix(self, round: int = 0) -> NDArray[float64]:
        """W, dense."""
        import numpy as np

        matrix = np.zeros((self.nodes, self.nodes))
        for node in range(self.nodes):
            weights = self.neighbourhood(node, round).weights
            matrix[node, list(weights)] = list(weights.values())
        return matrix

    def shape(self, sender: int, receiver: int, default: LinkConfig) -> LinkShape:
        """The link's own rate, delay and jitter, and `default`'s where it has none."""
        common = {key: getattr(default, key) for key in LinkShape.model_fields}
        return LinkShape(**common | self._own_shapes.get((sender, receiver), {}))

    def uplink(self, node: int, default: LinkConfig) -> float | None:
        rate: float | None = self._own_resources.get(node, {}).get("uplink", default.uplink)
        return rate

    def limits(self, node: int) -> Limits:
        own = self._own_resources.get(node, {})
        return Limits(own.get("cpus"), own.get("memory"))

    @cached_property
    def _own_shapes(self) -> dict[tuple[int, int], dict[str, Any]]:
        shapes: dict[tuple[int, int], dict[str, Any]] = {}
        for link in self.config.links or ():
            given = link.model_dump(include=set(LinkShape.model_fields), exclude_none=True)
            for direction in link.directions():
                shapes.setdefault(direction, {}).update(given)
        return shapes

    @cached_property
    def _own_resources(self) -> dict[int, dict[str, Any]]:
        resources: dict[int, dict[str, Any]] = {}
        for entry in self.config.resources or ():
            given = entry.model_dump(exclude={"node"}, exclude_none=True)
            for node in range(self.nodes) if entry.node is None else entry.node:
                resources.setdefault(node, {}).update(given)
        return resources
