"""The interface of a communication graph, whether it is fixed or changes each round."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.config.link import LinkConfig, LinkShape
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError

MAX_LINKS = 4_000_000
QUICK_DENSE_NODES = 1000
"""Up to this many nodes, a computation on the dense mixing matrix takes about a second at most."""


def check_link_count(name: str, nodes: int, links: int) -> None:
    if links > MAX_LINKS:
        raise InputError(f"{name} has {links:,} links at {nodes:,} nodes; the limit is {MAX_LINKS:,}")


class Limits(NamedTuple):
    """A node's cores and bytes of memory; None sets no limit."""

    cpus: float | None
    memory: int | None


@dataclass(frozen=True)
class Neighbourhood:
    """All that one node knows of the graph in one round. Nodes are listed in the order of their ids.

    Attributes:
        weights: The node's row of the mixing matrix W, which has a weight for each source and for the node itself.
        sources: The nodes that it receives from.
        targets: The nodes that it sends to. On an undirected graph they are its sources.

    Example:
        Node 0 of a ring of four has this neighbourhood:

            Neighbourhood(weights={0: 1 / 3, 1: 1 / 3, 3: 1 / 3}, sources=(1, 3), targets=(1, 3))
    """

    weights: Mapping[int, float]
    sources: tuple[int, ...]
    targets: tuple[int, ...]

    @classmethod
    def uniform(cls, node: int, sources: tuple[int, ...], targets: tuple[int, ...]) -> "Neighbourhood":
        """Returns the neighbourhood in which `node` takes the plain mean of its own model and its sources'."""
        return cls(dict.fromkeys(sorted((node, *sources)), 1 / (len(sources) + 1)), sources, targets)


class Graph(ABC):
    """Says which of the nodes 0 to N-1 send to which, and with what weights they mix. `build_graph` makes one.

    Mixing is x ← W·x, and W[i, j] is above 0 only if i is j or receives from j. Every row of W sums to 1. On an
    undirected graph W is symmetric, so mixing keeps the mean.

    Args:
        config: The experiment's `topology` section.
        nodes: The number of nodes, N.

    Example:
        >>> graph = build_graph(TopologyConfig(kind="ring"), nodes=4, seed=0)
        >>> graph.neighbourhood(0).sources
        (1, 3)
        >>> round(graph.spectral_gap, 3)
        0.667
    """

    def __init__(self, config: TopologyConfig, nodes: int) -> None:
        self.config = config
        self.name = config.name
        self.nodes = nodes
        self.directed = config.is_directed
        self.varies = config.varies

    @abstractmethod
    def neighbourhood(self, node: int, round: int = 0) -> Neighbourhood:
        """Returns the neighbours and the mixing weights that `node` has in that round."""

    @abstractmethod
    def links(self) -> list[tuple[int, int]]:
        """Every (sender, receiver) that any round may use, sorted."""

    @abstractmethod
    def has_link(self, sender: int, receiver: int) -> bool:
        """Whether any round may send a message from `sender` to `receiver`."""

    @property
    @abstractmethod
    def spectral_gap(self) -> float:
        """1 - |λ₂|. If W varies, 1 - √λ₂ of the mean of WᵀW, which is the same for a fixed symmetric W."""

    @property
    @abstractmethod
    def beta(self) -> float:
        """The largest |1 - λ| of W."""

    def influence(self) -> NDArray[np.float64]:
        """Each node's weight in the network's mean model after endless mixing. They sum to 1."""
        return np.full(self.nodes, 1 / self.nodes)

    def keeps_mean(self) -> bool:
        """Whether the columns of W sum to 1 too."""
        return True

    def cut_off(self) -> list[int]:
        """The nodes outside the largest weakly connected component."""
        return []

    def heard_by_all(self) -> Sequence[int]:
        """The nodes whose data can reach every node."""
        return range(self.nodes)

    def ring_order(self) -> list[int] | None:
        """A cycle from node 0 through all nodes, on links that every round has. None if a search finds none."""
        return None

    def hub(self) -> int | None:
        """The first node that has links to and from all others in every round."""
        return None

    def matrix(self, round: int = 0) -> NDArray[np.float64]:
        """Returns the mixing matrix W of that round as a dense array."""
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
        """The bits a second that all outgoing links of `node` share, or None if there is no such limit."""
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
