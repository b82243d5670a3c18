"""SPARQ-SGD when neighbours can be lost and come back, as they do under planned faults.

A node keeps a copy of each neighbour's estimate, so that it can take a lost neighbour out of its sum. Updates
that were sent meanwhile are missed, so when a link returns its two ends send each other their whole estimates.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms.algorithm import Peers, Round
from gossiplab_node.algorithms.sparq import Sparq
from gossiplab_node.compression import Update


class RejoiningSparq(Sparq):
    def initial_state(self) -> dict[str, Tensor]:
        neighbours = self.setting.graph.neighbourhood(self.node).sources
        copies = {f"estimate of {j}": self.weights.clone() for j in neighbours}
        return super().initial_state() | copies | {"heard": torch.tensor(neighbours, dtype=torch.int64)}

    async def communicate(self, peers: Peers, round: Round) -> None:
        state, links = self.state, round.neighbourhood
        if (heard := state["heard"].tolist()) != list(links.sources):
            if returned := [j for j in links.sources if j not in heard]:
                received = await peers.exchange(
                    dict.fromkeys(returned, self.setting.pack(state["estimate"])), returned
                )
                for j in returned:
                    state[f"estimate of {j}"].copy_(self.setting.unpack(received[j], like=self.weights))
            state["pull"].zero_()
            for j in links.sources:
                state["pull"].add_(state[f"estimate of {j}"] - state["estimate"], alpha=links.weights[j])
            state["heard"] = torch.tensor(links.sources, dtype=torch.int64)
        await super().communicate(peers, round)

    def hear(self, neighbour: int, q: Update, weight: float) -> None:
        super().hear(neighbour, q, weight)
        q.add_to(self.state[f"estimate of {neighbour}"])
