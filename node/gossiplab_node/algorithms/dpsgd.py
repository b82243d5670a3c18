"""Uncompressed averaging with the neighbours: x_i = Σ_j w_ij · y_j, where y is x after the local steps.

On an undirected graph this is D-PSGD (Lian et al., NeurIPS 2017), in the step-then-mix order that the SPARQ-SGD
paper compares with. On a directed graph, where w_ij is the plain mean over a node and its predecessors, it is
the consensus of Masci (Politecnico di Torino, 2024). That W is not doubly stochastic, so nodes count unequally.
"""

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.config.algorithm import ALGORITHMS


class NeighbourAveraging(Algorithm):
    spec = ALGORITHMS["consensus"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        setting, links = self.setting, round.neighbourhood
        for x in setting.pieces(self.values):
            received = await peers.exchange(dict.fromkeys(links.targets, setting.pack(x)), links.sources)
            x *= links.weights[self.node]
            for j in links.sources:
                x.add_(setting.unpack(received[j], like=x), alpha=links.weights[j])


class Dpsgd(NeighbourAveraging):
    """The same update, on undirected graphs only."""

    spec = ALGORITHMS["dpsgd"]
