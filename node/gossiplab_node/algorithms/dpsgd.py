"""Uncompressed averaging with the neighbours: x_i = Σ_j w_ij · y_j, where y is x after the local steps.

On an undirected graph this is D-PSGD (Lian et al., NeurIPS 2017), in the step-then-mix order that the SPARQ-SGD
paper compares with. On a directed graph, where w_ij is the plain mean over a node and its predecessors, it is
the consensus of Masci (Politecnico di Torino, 2024). That W is not doubly stochastic, so nodes count unequally.
"""

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.algorithms.collectives import gossip
from gossiplab_node.config.algorithm import ALGORITHMS


class NeighbourAveraging(Algorithm):
    """Averages whole models with the neighbours, by the mixing matrix."""

    spec = ALGORITHMS["consensus"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        await gossip(self.values, self, peers, round.neighbourhood)


class Dpsgd(NeighbourAveraging):
    """The same update, on undirected graphs only."""

    spec = ALGORITHMS["dpsgd"]
