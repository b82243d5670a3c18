"""Graphs that change every round. Each round's W is doubly stochastic, and depends on the round alone."""

import math
from functools import cached_property, lru_cache

import numpy as np

from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology.graph import Graph, Neighbourhood, check_link_count
from gossiplab_node.topology.kinds import hops


class OnePeerExponential(Graph):
    """In round t, node i sends to i + 2^(t mod τ), with τ = ⌈log₂ N⌉ (Ying et al., 2021).

    When N is a power of two, any τ rounds in a row give the exact mean.
    """

    def __init__(self, config: TopologyConfig, nodes: int) -> None:
        super().__init__(config, nodes)
        self._hops = hops(nodes)

    def neighbourhood(self, node: int, round: int = 0) -> Neighbourhood:
        if not self._hops:
            return Neighbourhood.uniform(node, (), ())
        hop = self._hops[round % len(self._hops)]
        return Neighbourhood.uniform(node, ((node - hop) % self.nodes,), ((node + hop) % self.nodes,))

    def links(self) -> list[tuple[int, int]]:
        return sorted((node, (node + hop) % self.nodes) for node in range(self.nodes) for hop in self._hops)

    def has_link(self, sender: int, receiver: int) -> bool:
        inside = 0 <= sender < self.nodes and 0 <= receiver < self.nodes
        return inside and (receiver - sender) % self.nodes in self._hops

    @cached_property
    def spectral_gap(self) -> float:
        if not self._hops:
            return 1.0
        # Every W is circulant, and scales frequency k by |cos(π·k·hop/N)|.
        angles = np.pi * np.outer(self._hops, np.arange(1, self.nodes)) / self.nodes
        return 1 - math.sqrt((np.cos(angles) ** 2).mean(axis=0).max())

    @property
    def beta(self) -> float:
        return math.sin(math.pi * (self.nodes // 2) / self.nodes)


class RandomPeers(Graph):
    """A fresh regular graph each round, as in Epidemic Learning's EL-Oracle (de Vos et al., 2023).

    The nodes are shuffled onto a circle, and each averages with its `degree` nearest. So a node's peers
    are a uniform sample, and disagreement shrinks in expectation as on any other random regular graph.
    """

    def __init__(self, config: TopologyConfig, nodes: int, degree: int, seed: int) -> None:
        super().__init__(config, nodes)
        self._seed = seed
        self._offsets = [side * step for step in range(1, degree // 2 + 1) for side in (-1, 1)]
        if degree % 2:
            self._offsets.append(nodes // 2)

    def neighbourhood(self, node: int, round: int = 0) -> Neighbourhood:
        circle, places = _shuffle(self._seed, self.nodes, round)
        peers = tuple(sorted(circle[(places[node] + offset) % self.nodes] for offset in self._offsets))
        return Neighbourhood.uniform(node, peers, peers)

    def links(self) -> list[tuple[int, int]]:
        check_link_count(self.name, self.nodes, self.nodes * (self.nodes - 1))
        return [(one, other) for one in range(self.nodes) for other in range(self.nodes) if one != other]

    def has_link(self, sender: int, receiver: int) -> bool:
        return sender != receiver and 0 <= sender < self.nodes and 0 <= receiver < self.nodes

    @property
    def spectral_gap(self) -> float:
        # The mean of WᵀW treats all nodes alike, so its trace, N / (degree + 1), fixes its eigenvalues.
        return 1 - math.sqrt((self.nodes / (len(self._offsets) + 1) - 1) / max(1, self.nodes - 1))

    @cached_property
    def beta(self) -> float:
        angles = 2 * np.pi * np.outer([0, *self._offsets], np.arange(self.nodes)) / self.nodes
        return float(1 - np.cos(angles).mean(axis=0).min())


@lru_cache(maxsize=32)  # the nodes of a worker are a few rounds apart at most
def _shuffle(seed: int, nodes: int, round: int) -> tuple[list[int], list[int]]:
    """The node at each place of the circle, and the place of each node."""
    circle = np.random.default_rng(derive_seed(seed, "random_peers", round)).permutation(nodes)
    return circle.tolist(), circle.argsort().tolist()
