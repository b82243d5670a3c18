"""The order in which the nodes of a fixed, undirected graph meet their neighbours, one at a time.

Each link gets a turn that no other link at either of its ends has. Nodes that all follow their turns can never
wait for each other in a circle, and links with the same turn work at once.
"""

import itertools

import numpy as np
from networkx.utils import UnionFind

from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology.graph import Graph

MOST_PARTNERS = 4
"""A random graph of this degree mixes almost as fast as a complete one, on far fewer links."""

Link = tuple[int, int]


def partners(graph: Graph, seed: int) -> list[tuple[int, ...]]:
    """Each node's partners, in the order of their turns. They connect all that the graph connects."""
    turns: list[dict[int, int]] = [{} for _ in range(graph.nodes)]
    for one, other in sorted(_thinned(graph, seed)):
        turn = next(t for t in itertools.count() if t not in turns[one] and t not in turns[other])
        turns[one][turn], turns[other][turn] = other, one
    return [tuple(own[turn] for turn in sorted(own)) for own in turns]


def _thinned(graph: Graph, seed: int) -> list[Link]:
    """Random links up to MOST_PARTNERS at each node, and then those that it takes to join the parts."""
    links = [link for link in graph.links() if link[0] < link[1]]
    order = np.random.default_rng(derive_seed(seed, "pairing")).permutation(len(links))
    kept, spare, degrees, parts = [], [], [0] * graph.nodes, UnionFind()
    for one, other in (links[index] for index in order.tolist()):
        if max(degrees[one], degrees[other]) < MOST_PARTNERS:
            kept.append((one, other))
            degrees[one] += 1
            degrees[other] += 1
            parts.union(one, other)
        else:
            spare.append((one, other))
    for one, other in spare:
        if parts[one] != parts[other]:
            kept.append((one, other))
            parts.union(one, other)
    return kept
