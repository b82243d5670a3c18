"""Federated averaging (McMahan et al., AISTATS 2017): x = Σ_k n_k · y_k / Σ_k n_k over a round's participants.

n_k is the size of node k's shard. The topology's hub is the server, and is a client too. All nodes draw the same
participants from the seed. One departure: the hub sends the mean to every node, not only to the next round's
participants, so that each node's own model is the global one.
"""

from functools import lru_cache

import numpy as np
import torch

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology.outage import NO_OUTAGE


@lru_cache(maxsize=4)  # all nodes of a worker ask
def participants(seed: int, index: int, nodes: int, share: float) -> list[int]:
    generator = np.random.default_rng(derive_seed(seed, "participants", index))
    return sorted(generator.choice(nodes, max(1, round(share * nodes)), replace=False).tolist())


class FedAvg(Algorithm):
    spec = ALGORITHMS["fedavg"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        setting = self.setting
        hub, nodes, share = setting.graph.hub(), setting.graph.nodes, setting.config.participation
        assert hub is not None and share is not None
        chosen = participants(setting.seed, round.index, nodes, share)
        if round.outage != NO_OUTAGE:
            chosen = [k for k in chosen if round.outage.connects(k, hub)]
        if not (chosen and round.outage.connects(self.node, hub)):
            return

        for x in setting.pieces(self.values):
            if self.node == hub:
                await self._serve(x, chosen, peers, round)
            else:
                received = await peers.exchange({hub: setting.pack(x)} if self.node in chosen else {}, [hub])
                x.copy_(setting.unpack(received[hub], like=x))

    async def _serve(self, x: torch.Tensor, chosen: list[int], peers: Peers, round: Round) -> None:
        hub, setting = self.node, self.setting
        received = await peers.exchange({}, [k for k in chosen if k != hub])
        mean, total = torch.zeros_like(x), sum(setting.samples[k] for k in chosen)
        for k in chosen:
            y = x if k == hub else setting.unpack(received.pop(k), like=x)
            mean.add_(y, alpha=setting.samples[k] / total)
        x.copy_(mean)
        await peers.exchange(dict.fromkeys(round.neighbourhood.targets, setting.pack(x)), [])
