"""Ring all-reduce (Patarasuk and Yuan, JPDC 2009): every node ends the round with the exact mean.

A node sends 2(N − 1)/N of a model. Under planned faults the ring closes over the nodes and links that are left.
"""

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.algorithms.collectives import all_reduce
from gossiplab_node.config.algorithm import ALGORITHMS


class RingAllReduce(Algorithm):
    """All nodes end each round with the exact mean."""

    spec = ALGORITHMS["ring_allreduce"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        ring = round.outage.ring(self.setting.graph.ring_order() or [])
        if self.node in ring:
            await all_reduce(self.values, self, peers, ring)
