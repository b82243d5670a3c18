"""Stochastic gradient push (Assran, Loizou, Ballas and Rabbat, ICML 2019), for strongly connected digraphs.

A node holds a numerator x and a mass w that starts at 1. Its model is z = x / w. Gradients are taken at z and
applied to x. It then splits x and w evenly between itself and the nodes that hear it, and sums what it gets:

    x_i = Σ_j x_j / (1 + out-degree of j),    w_i likewise

The sums of x and of w over the network never change, so all nodes count equally, unlike in plain consensus.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.config.algorithm import ALGORITHMS


class PushSum(Algorithm):
    """Splits the model and a mass over the node's targets, so that all nodes count equally."""

    spec = ALGORITHMS["push_sum"]

    def initial_state(self) -> dict[str, Tensor]:
        return {"mass": self.weights.new_ones(1)}

    def lr_factor(self) -> float:
        """Only z is stored, and a step of η on x is a step of η / w on z."""
        return 1 / float(self.state["mass"])

    async def communicate(self, peers: Peers, round: Round) -> None:
        z, w, links = self.values, self.state["mass"], round.neighbourhood
        pushed = torch.cat([w * z, w]) / (1 + len(links.targets))
        received = await peers.exchange(
            dict.fromkeys(links.targets, self.setting.pack(pushed)), links.sources
        )
        for j in links.sources:
            pushed += self.setting.unpack(received[j], like=pushed)
        w.copy_(pushed[-1:])
        torch.div(pushed[:-1], w, out=z)
