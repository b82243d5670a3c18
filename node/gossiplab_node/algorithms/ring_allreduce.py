"""Ring all-reduce (Patarasuk and Yuan, JPDC 2009): every node ends the round with the exact mean.

The model is cut into N chunks. In N − 1 reduce steps each node adds its predecessor's running sum of one chunk
to its own and passes that on, until each node holds one chunk's total. In N − 1 share steps the totals go round
the ring. A node sends 2(N − 1)/N of a model.
"""

from collections.abc import Callable

from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.config.algorithm import ALGORITHMS


class RingAllReduce(Algorithm):
    spec = ALGORITHMS["ring_allreduce"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        ring = round.outage.ring(self.setting.graph.ring_order() or [])
        if self.node not in ring:
            return
        n, rank = len(ring), ring.index(self.node)
        successor, predecessor = ring[(rank + 1) % n], ring[rank - 1]
        chunks, setting = self.values.tensor_split(n), self.setting
        pieces = len(setting.pieces(chunks[0]))

        async def pass_on(index: int, combine: Callable[[Tensor, Tensor], Tensor]) -> None:
            """Sends a chunk, and combines our copy of the chunk before it with the predecessor's."""
            pair = chunks[index % n], chunks[(index - 1) % n]
            for sent, own in (
                zip(*(c.tensor_split(pieces) for c in pair), strict=True) if pieces > 1 else [pair]
            ):
                received = await peers.exchange({successor: setting.pack(sent)}, [predecessor])
                combine(own, setting.unpack(received[predecessor], like=own))

        for step in range(n - 1):
            await pass_on(rank - step, Tensor.add_)
        chunks[(rank + 1) % n].div_(n)
        for step in range(n - 1):
            await pass_on(rank + 1 - step, Tensor.copy_)
