"""Ring all-reduce (Patarasuk and Yuan, JPDC 2009): every node ends the round with the exact mean.

The model is cut into N chunks. In N − 1 reduce steps each node adds its predecessor's running sum of one chunk
to its own and passes that on, until each node holds one chunk's total. In N − 1 share steps the totals go round
the ring. A node sends 2(N − 1)/N of a model.
"""

from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round


class RingAllReduce(Algorithm):
    async def communicate(self, peers: Peers, round: Round) -> None:
        ring = round.outage.ring(self.setting.graph.ring_order() or [])
        if self.node not in ring:
            return
        n, rank = len(ring), ring.index(self.node)
        successor, predecessor = ring[(rank + 1) % n], ring[rank - 1]
        chunks = self.values.tensor_split(n)

        async def pass_on(index: int) -> tuple[Tensor, Tensor]:
            """Sends a chunk; returns our copy of the chunk before it, and the predecessor's."""
            received = await peers.exchange({successor: self.setting.pack(chunks[index % n])}, [predecessor])
            own = chunks[(index - 1) % n]
            return own, self.setting.unpack(received[predecessor], like=own)

        for step in range(n - 1):
            own, running_sum = await pass_on(rank - step)
            own += running_sum
        chunks[(rank + 1) % n].div_(n)
        for step in range(n - 1):
            own, mean = await pass_on(rank + 1 - step)
            own.copy_(mean)
