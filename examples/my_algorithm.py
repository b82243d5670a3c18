"""An algorithm of your own: exact diffusion (Yuan, Ying, Zhao and Sayed, IEEE TSP 2019).

With ψ the weights after the local steps, and x' and ψ' those of the round before:

    φ = ψ + (x' − ψ')
    x = φ + Σ_j w_ij · (φ_j − φ) / 2

The correction x' − ψ' cancels the pull of a node's own data, which keeps the nodes of D-PSGD apart.

The correction never forgets, so it would add up any rounding error that has the same sign in every round. Float32
mixing weights do not sum to exactly 1, and so we mix differences, which vanish as the nodes come to agree.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms import Algorithm, Peers, Round


class ExactDiffusion(Algorithm):
    def initial_state(self) -> dict[str, Tensor]:
        return {"correction": torch.zeros_like(self.weights)}

    async def communicate(self, peers: Peers, round: Round) -> None:
        links, correction = round.neighbourhood, self.state["correction"]
        phi = self.weights + correction
        received = await peers.exchange(dict.fromkeys(links.targets, self.setting.pack(phi)), links.sources)

        for j in links.sources:
            correction += (self.setting.unpack(received[j], phi) - phi) * links.weights[j] / 2
        self.weights += correction
