"""The nodes and links that planned faults take away at one step, and the graph's repair around them.

All nodes read the faults from the experiment, so they agree on an outage without a message.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gossiplab_node.config.algorithm import AlgorithmSpec
from gossiplab_node.config.faults import Fault
from gossiplab_node.errors import InputError
from gossiplab_node.topology.graph import Graph, Neighbourhood


@dataclass(frozen=True)
class Outage:
    away: frozenset[int] = frozenset()
    cut: frozenset[frozenset[int]] = frozenset()

    @classmethod
    def at(cls, faults: Sequence[Fault], step: int) -> Self:
        holding = [fault for fault in faults if fault.holds(step)]
        return cls(
            frozenset(fault.node for fault in holding if fault.name == "leave" and fault.node is not None),
            frozenset(frozenset(fault.link) for fault in holding if fault.link),
        )

    def connects(self, one: int, other: int) -> bool:
        return one not in self.away and other not in self.away and frozenset((one, other)) not in self.cut

    def repair(self, node: int, whole: Neighbourhood, directed: bool) -> Neighbourhood:
        """A lost neighbour's weight goes to the node itself, so a symmetric W stays doubly stochastic.

        On a directed graph the remaining weights are scaled up, so a plain mean stays a plain mean.
        """
        sources = tuple(j for j in whole.sources if self.connects(node, j))
        weights = {j: weight for j, weight in whole.weights.items() if j == node or j in sources}
        if len(sources) < len(whole.sources):
            kept = sum(weights.values())
            if directed and kept:
                weights = {j: weight / kept for j, weight in weights.items()}
            else:
                weights[node] = 1 - sum(weights[j] for j in sources)
        return Neighbourhood(weights, sources, tuple(j for j in whole.targets if self.connects(node, j)))

    def ring(self, whole: list[int]) -> list[int]:
        """The nodes that are present, in an order that avoids the cut links; empty if none is found."""
        if not (self.away or self.cut):
            return whole
        ring = [node for node in whole if node not in self.away]
        while gaps := [i for i in range(len(ring)) if not self.connects(ring[i - 1], ring[i])]:
            # Rotate the ring so that a missing link lies between its two ends. Then reverse its first
            # nodes, up to a place where both links that this creates exist (a 2-opt move).
            ring = ring[gaps[0] :] + ring[: gaps[0]]
            joints = (
                i
                for i in range(2, len(ring) - 1)
                if self.connects(ring[-1], ring[i - 1]) and self.connects(ring[0], ring[i])
            )
            joint = next(joints, None)
            if joint is None:
                return []
            ring[:joint] = reversed(ring[:joint])
        return ring


NO_OUTAGE = Outage()


def check_faults(faults: Sequence[Fault], spec: AlgorithmSpec, graph: Graph) -> None:
    for fault in faults:
        if max(fault.link or [fault.node or 0]) >= graph.nodes:
            raise InputError(
                f"a fault names a node that does not exist: they count from 0 to {graph.nodes - 1}"
            )
        if fault.link and not (graph.has_link(*fault.link) or graph.has_link(*reversed(fault.link))):
            raise InputError(f"a fault cuts the link {list(fault.link)}, which {graph.name} does not have")
        if fault.name != "straggle" and "steady_mean" in spec.needs and graph.directed and graph.keeps_mean():
            raise InputError(
                f"without a node or link, consensus on {graph.name} would no longer keep the mean. "
                "Use push_sum, or an undirected topology"
            )
