"""An algorithm of your own: exact diffusion (Yuan, Ying, Zhao and Sayed, IEEE TSP 2019).

With ψ the weights after the local steps, and x' and ψ' those of the round before:

    φ = ψ + (x' − ψ')
    x = (φ + Σ_j w_ij · φ_j) / 2

The correction x' − ψ' cancels the pull of a node's own data, which keeps the nodes of D-PSGD apart.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms import Algorithm, Peers, Round


class ExactDiffusion(Algorithm):
    def initial_state(self) -> dict[str, Tensor]:
        return {"correction": torch.zeros_like(self.weights)}

    async def communicate(self, peers: Peers, round: Round) -> None:
        psi, links = self.weights, round.neighbourhood
        phi = psi + self.state["correction"]
        received = await peers.exchange(dict.fromkeys(links.targets, self.setting.pack(phi)), links.sources)

        x = phi * (1 + links.weights[self.node]) / 2
        for j in links.sources:
            x += self.setting.unpack(received[j], x) * links.weights[j] / 2
        self.state["correction"] = x - psi
        self.weights.copy_(x)
