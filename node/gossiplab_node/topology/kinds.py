"""The fixed graphs that are generated for any number of nodes.

Each function gives the nodes that hear `node`. Repeats, and `node` itself, are dropped by the caller.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from functools import cache

import networkx as nx

from gossiplab_node.seeds import derive_seed

Targets = Callable[[int, int], Iterable[int]]


def ring(node: int, nodes: int) -> Iterable[int]:
    return (node - 1) % nodes, (node + 1) % nodes


def complete(node: int, nodes: int) -> Iterable[int]:
    return range(nodes)


def star(node: int, nodes: int) -> Iterable[int]:
    return range(nodes) if node == 0 else (0,)


@cache
def torus_sides(nodes: int) -> tuple[int, int]:
    """Rows and columns, as near to a square as `nodes` divides. A prime gives one row, which is a ring."""
    rows = max(side for side in range(1, math.isqrt(nodes) + 1) if nodes % side == 0)
    return rows, nodes // rows


def torus(node: int, nodes: int) -> Iterable[int]:
    _, columns = torus_sides(nodes)
    start = node - node % columns
    along_row = [start + (node + step) % columns for step in (-1, 1)]
    return [*along_row, (node - columns) % nodes, (node + columns) % nodes]


def torus_cycle(nodes: int) -> list[int]:
    """Snakes through all columns but the first, and returns up the first."""
    rows, columns = torus_sides(nodes)
    snake: list[int] = []
    for row in range(rows):
        cells = range(row * columns + 1, (row + 1) * columns)
        snake += reversed(cells) if row % 2 else cells
    return [0, *snake, *range((rows - 1) * columns, 0, -columns)]


def dag(node: int, nodes: int) -> Iterable[int]:
    return range(node + 1, min(node + 3, nodes))


def hops(nodes: int) -> list[int]:
    """The powers of two below `nodes`."""
    return [1 << power for power in range((nodes - 1).bit_length())]


def exponential(node: int, nodes: int) -> Iterable[int]:
    """Ying et al., "Exponential graph is provably efficient for decentralized deep training", 2021."""
    return [(node + hop) % nodes for hop in hops(nodes)]


def expander(nodes: int, degree: int, seed: int) -> Targets:
    """A connected random regular graph."""
    if degree == nodes - 1:
        return complete
    draws = (
        nx.random_regular_graph(degree, nodes, seed=derive_seed(seed, "expander", attempt))
        for attempt in itertools.count()
    )
    graph = next(filter(nx.is_connected, draws))
    return lambda node, _: graph[node]


FORMULAS: dict[str, Targets] = {
    kind.__name__: kind for kind in (ring, complete, star, torus, dag, exponential)
}
