"""Federated averaging (McMahan et al., AISTATS 2017): x = Σ_k n_k · y_k / Σ_k n_k over a round's participants.

n_k is the size of node k's shard. The topology's hub is the server, and is a client too. All nodes draw the same
participants from the seed. One departure: the hub sends the mean to every node, not only to the next round's
participants, so that each node's own model is the global one.
"""

from functools import lru_cache

import numpy as np

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.algorithms.collectives import broadcast, gather
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology.outage import NO_OUTAGE


@lru_cache(maxsize=4)  # all nodes of a worker ask
def participants(seed: int, index: int, nodes: int, share: float) -> list[int]:
    generator = np.random.default_rng(derive_seed(seed, "participants", index))
    return sorted(generator.choice(nodes, max(1, round(share * nodes)), replace=False).tolist())


class FedAvg(Algorithm):
    """The hub averages the participants' whole models, and sends the mean to all."""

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
            await gather(x, self, peers, hub, chosen, setting.samples)
            await broadcast(x, self, peers, hub, round.neighbourhood.targets)
