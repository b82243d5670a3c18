"""The usual patterns of uncompressed exchange, as functions that any algorithm can await.

Each takes a flat vector `x`, which it changes in place, and the node's algorithm, for its number and its setting.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import torch
from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers
from gossiplab_node.topology import Neighbourhood

Aggregate = Callable[[Iterable[tuple[Tensor, float]], Tensor], object]
"""Combines vectors, each with its weight, into its second argument, which may be the first of them."""


def weighted_mean(vectors: Iterable[tuple[Tensor, float]], out: Tensor) -> None:
    """The default aggregate. The weights sum to 1."""
    for place, (vector, weight) in enumerate(vectors):
        if place == 0:
            torch.mul(vector, weight, out=out)
        else:
            out.add_(vector, alpha=weight)


async def gossip(
    x: Tensor, algorithm: Algorithm, peers: Peers, links: Neighbourhood, aggregate: Aggregate = weighted_mean
) -> None:
    """Sends x to the node's targets, and aggregates it with its sources'. A large x goes piece by piece."""
    setting = algorithm.setting
    for piece in setting.pieces(x):
        received = await peers.exchange(dict.fromkeys(links.targets, setting.pack(piece)), links.sources)
        theirs = ((setting.unpack(received[j], piece), links.weights[j]) for j in links.sources)
        aggregate(chain([(piece, links.weights[algorithm.node])], theirs), piece)


async def gather(
    x: Tensor,
    algorithm: Algorithm,
    peers: Peers,
    root: int,
    senders: Sequence[int],
    sizes: Sequence[float],
    aggregate: Aggregate = weighted_mean,
) -> None:
    """The `senders` send x to the root, whose x becomes their aggregate. Node k weighs in proportion to sizes[k]."""
    node, setting = algorithm.node, algorithm.setting
    if node == root:
        received = await peers.exchange({}, [k for k in senders if k != root])
        result, total = torch.empty_like(x), sum(sizes[k] for k in senders)
        vectors = (
            (x if k == root else setting.unpack(received.pop(k), x), sizes[k] / total) for k in senders
        )
        aggregate(vectors, result)
        x.copy_(result)
    elif node in senders:
        await peers.exchange({root: setting.pack(x)}, [])


async def broadcast(x: Tensor, algorithm: Algorithm, peers: Peers, root: int, targets: Iterable[int]) -> None:
    """The root sends x to `targets`. Any other node that calls this must be one of them, and takes it as its x."""
    if algorithm.node == root:
        await peers.exchange(dict.fromkeys(targets, algorithm.setting.pack(x)), [])
    else:
        x.copy_(algorithm.setting.unpack((await peers.exchange({}, [root]))[root], x))


async def all_reduce(x: Tensor, algorithm: Algorithm, peers: Peers, ring: Sequence[int]) -> None:
    """Leaves the exact mean of x on all nodes of the ring (Patarasuk and Yuan, JPDC 2009).

    x is cut into N chunks. In N − 1 reduce steps each node adds its predecessor's running sum of one chunk to its
    own and passes that on, until each node holds one chunk's total. In N − 1 share steps the totals go round.
    """
    n, rank, setting = len(ring), ring.index(algorithm.node), algorithm.setting
    successor, predecessor = ring[(rank + 1) % n], ring[rank - 1]
    chunks = x.tensor_split(n)
    pieces = len(setting.pieces(chunks[0]))

    async def pass_on(index: int, combine: Callable[[Tensor, Tensor], Tensor]) -> None:
        """Sends a chunk, and combines our copy of the chunk before it with the predecessor's."""
        pair = chunks[index % n], chunks[(index - 1) % n]
        for sent, own in zip(*(c.tensor_split(pieces) for c in pair), strict=True) if pieces > 1 else [pair]:
            received = await peers.exchange({successor: setting.pack(sent)}, [predecessor])
            combine(own, setting.unpack(received[predecessor], like=own))

    for step in range(n - 1):
        await pass_on(rank - step, Tensor.add_)
    chunks[(rank + 1) % n].div_(n)
    for step in range(n - 1):
        await pass_on(rank + 1 - step, Tensor.copy_)
