"""A graph that is the same in every round."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.topology.graph import Graph, Neighbourhood
from gossiplab_node.topology.kinds import torus_cycle

_SEARCH_BUDGET = 300_000
"""The search for a cycle through all nodes gives up after it has looked at this many links."""


class FixedGraph(Graph):
    """Weights are the file's own, Metropolis-Hastings if undirected, or the plain mean if directed."""

    def __init__(self, config: TopologyConfig, targets: Sequence[Iterable[int]]) -> None:
        super().__init__(config, len(targets))
        self._targets = [tuple(sorted(set(others) - {node})) for node, others in enumerate(targets)]
        self._sources = self._targets
        if self.directed:
            sources: list[list[int]] = [[] for _ in targets]
            for sender, receiver in self.links():
                sources[receiver].append(sender)
            self._sources = list(map(tuple, sources))
        self._neighbourhoods: dict[int, Neighbourhood] = {}

    def neighbourhood(self, node: int, round: int = 0) -> Neighbourhood:
        if node not in self._neighbourhoods:
            self._neighbourhoods[node] = self._weighted(node)
        return self._neighbourhoods[node]

    def _weighted(self, node: int) -> Neighbourhood:
        sources, targets = self._sources[node], self._targets[node]
        if self.config.weights:
            row = {other: self.config.weights[node][other] for other in sources}
        elif self.directed or all(len(self._sources[other]) <= len(sources) for other in sources):
            return Neighbourhood.uniform(node, sources, targets)
        else:
            row = {other: 1 / (1 + max(len(sources), len(self._sources[other]))) for other in sources}
        row[node] = max(0.0, 1 - math.fsum(row.values()))
        return Neighbourhood(dict(sorted(row.items())), sources, targets)

    def links(self) -> list[tuple[int, int]]:
        return [(node, other) for node, others in enumerate(self._targets) for other in others]

    def has_link(self, sender: int, receiver: int) -> bool:
        inside = 0 <= receiver < self.nodes and sender != receiver
        return inside and sender in self.neighbourhood(receiver).weights

    @cached_property
    def _eigenvalues(self) -> NDArray[Any]:
        return np.linalg.eigvals(self.matrix()) if self.directed else np.linalg.eigvalsh(self.matrix())

    @cached_property
    def spectral_gap(self) -> float:
        if not self.heard_by_all():
            return 0.0
        return max(0.0, 1 - float(sorted(abs(self._eigenvalues))[-2])) if self.nodes > 1 else 1.0

    @cached_property
    def beta(self) -> float:
        return float(abs(1 - self._eigenvalues).max())

    def keeps_mean(self) -> bool:
        if not self.directed:
            return True
        columns = [0.0] * self.nodes
        for node in range(self.nodes):
            for other, weight in self.neighbourhood(node).weights.items():
                columns[other] += weight
        return all(math.isclose(column, 1) for column in columns)

    def influence(self) -> NDArray[np.float64]:
        """This is the mean row of the limit of Wᵗ.

        Only a closed group, which receives from no node outside itself, keeps any weight. Its nodes share that
        weight by the group's stationary distribution. The other nodes end as blends of the closed groups.
        """
        if self.keeps_mean():
            return super().influence()
        influence, groups = np.zeros(self.nodes), self._closed_groups
        if len(groups) == 1:
            influence[groups[0]] = self._stationary(groups[0])
            return influence
        others = sorted(set(range(self.nodes)).difference(*groups))
        visits = np.linalg.solve(np.eye(len(others)) - self._block(others, others).T, np.ones(len(others)))
        for group in groups:
            followers = (visits @ self._block(others, group)).sum()
            influence[group] = self._stationary(group) * (len(group) + followers) / self.nodes
        return influence

    def _block(self, rows: list[int], columns: list[int]) -> NDArray[np.float64]:
        """Returns these rows and columns of W, without building all of it."""
        weights = [self.neighbourhood(node).weights for node in rows]
        block = [[row.get(column, 0.0) for column in columns] for row in weights]
        return np.reshape(block, (len(rows), len(columns)))

    def _stationary(self, group: list[int]) -> NDArray[np.float64]:
        """Returns π with π·W = π and Σπ = 1, which together are π·(I - W + 11ᵀ) = 1ᵀ."""
        system = np.eye(len(group)) - self._block(group, group) + 1
        return np.linalg.solve(system.T, np.ones(len(group))).astype(np.float64)

    @cached_property
    def _to_sources(self) -> Any:
        """The graph with an edge from each node to each of its sources."""
        return nx.DiGraph(dict(enumerate(self._sources)))

    @cached_property
    def _closed_groups(self) -> list[list[int]]:
        return [sorted(group) for group in nx.attracting_components(self._to_sources)]

    def cut_off(self) -> list[int]:
        return sorted(set(range(self.nodes)) - max(nx.weakly_connected_components(self._to_sources), key=len))

    def heard_by_all(self) -> Sequence[int]:
        return self._closed_groups[0] if len(self._closed_groups) == 1 else []

    def ring_order(self) -> list[int] | None:
        return self._cycle

    @cached_property
    def _cycle(self) -> list[int] | None:
        if self.config.kind == "torus":
            return torus_cycle(self.nodes)
        return _find_cycle(self._targets) if len(self.heard_by_all()) == self.nodes else None

    def hub(self) -> int | None:
        degrees = zip(map(len, self._sources), map(len, self._targets), strict=True)
        return next((node for node, both in enumerate(degrees) if min(both) == self.nodes - 1), None)


def _find_cycle(targets: Sequence[Sequence[int]]) -> list[int] | None:
    """Returns a cycle through all nodes: 0, 1, 2, ... if that is one, or what a bounded backtracking finds."""
    nodes = len(targets)
    if nodes == 1 or all((node + 1) % nodes in targets[node] for node in range(nodes)):
        return list(range(nodes))
    path, visited, budget = [0], {0}, _SEARCH_BUDGET

    def onward(node: int) -> Iterator[int]:
        """By Warnsdorff's rule, the node with the fewest unvisited targets is tried first."""
        nonlocal budget
        free = [other for other in targets[node] if other not in visited]
        budget -= len(targets[node]) + sum(len(targets[other]) for other in free)
        return iter(sorted(free, key=lambda other: len(set(targets[other]) - visited)))

    choices = [onward(0)]
    while choices and budget > 0:
        node = next(choices[-1], None)
        if node is None:
            choices.pop()
            visited.remove(path.pop())
            continue
        path.append(node)
        visited.add(node)
        if len(path) == nodes and 0 in targets[node]:
            return path
        choices.append(onward(node))
    return None
