"""A graph that is the same in every round."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.topology.graph import Graph
from gossiplab_node.topology.kinds import torus_cycle
from gossiplab_node.topology.neighbourhood import Neighbourhood
from gossiplab_node.topology.paths import find_cycle, parts, reach

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray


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
        if (known := self._neighbourhoods.get(node)) is None:
            known = Neighbourhood(self._row(node), self._sources[node], self._targets[node])
            self._neighbourhoods[node] = known
        return known

    def _row(self, node: int) -> dict[int, float]:
        sources = self._sources[node]
        if self.config.weights:
            row = {other: self.config.weights[node][other] for other in sources}
        else:
            degree = len(sources)
            if self.directed or all(len(self._sources[other]) <= degree for other in sources):
                return dict.fromkeys(sorted((node, *sources)), 1 / (degree + 1))
            row = {other: 1 / (1 + max(degree, len(self._sources[other]))) for other in sources}
        row[node] = max(0.0, 1 - math.fsum(row.values()))
        return dict(sorted(row.items()))

    def links(self) -> list[tuple[int, int]]:
        return [(node, other) for node, others in enumerate(self._targets) for other in others]

    def has_link(self, sender: int, receiver: int) -> bool:
        inside = 0 <= receiver < self.nodes and sender != receiver
        return inside and sender in self.neighbourhood(receiver).weights

    @cached_property
    def _eigenvalues(self) -> NDArray[Any]:
        import numpy as np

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

    def influence(self) -> NDArray[float64]:
        if self.keeps_mean():
            return super().influence()
        from gossiplab_node.topology.influence import limit_weights

        return limit_weights(self)

    def cut_off(self) -> list[int]:
        both_ways = self._targets
        if self.directed:
            both_ways = [heard + told for heard, told in zip(self._sources, self._targets, strict=True)]
        return sorted(set(range(self.nodes)) - max(parts(both_ways).values(), key=len))

    def heard_by_all(self) -> Sequence[int]:
        # If any node reaches all, so does the one from which the last search had to start.
        last = max(parts(self._targets))
        return sorted(reach(self._sources, last)) if len(reach(self._targets, last)) == self.nodes else []

    def ring_order(self) -> list[int] | None:
        return self._cycle

    @cached_property
    def _cycle(self) -> list[int] | None:
        if self.config.kind == "torus":
            return torus_cycle(self.nodes)
        return find_cycle(self._targets) if len(self.heard_by_all()) == self.nodes else None

    def hub(self) -> int | None:
        degrees = zip(map(len, self._sources), map(len, self._targets), strict=True)
        return next((node for node, both in enumerate(degrees) if min(both) == self.nodes - 1), None)
