"""Whose model survives when mixing is repeated on a graph that does not keep the mean."""

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.topology.graph import Graph


def limit_weights(graph: Graph) -> NDArray[np.float64]:
    """The mean row of the limit of Wᵗ.

    Only a group of nodes that hears nobody outside itself keeps any weight. Inside it, weight is shared
    as its stationary distribution. The other nodes end as blends of those groups.
    """
    influence = np.zeros(graph.nodes)
    if roots := list(graph.heard_by_all()):
        influence[roots] = _stationary(graph, roots)
        return influence

    import networkx as nx

    hears = nx.empty_graph(graph.nodes, nx.DiGraph)
    hears.add_edges_from((receiver, sender) for sender, receiver in graph.links())
    groups = [sorted(group) for group in nx.attracting_components(hears)]
    others = sorted(set(range(graph.nodes)).difference(*groups))
    visits = np.linalg.solve(np.eye(len(others)) - _block(graph, others, others).T, np.ones(len(others)))
    for group in groups:
        followers = (visits @ _block(graph, others, group)).sum()
        influence[group] = _stationary(graph, group) * (len(group) + followers) / graph.nodes
    return influence


def _block(graph: Graph, rows: list[int], columns: list[int]) -> NDArray[np.float64]:
    block = np.zeros((len(rows), len(columns)))
    places = {node: place for place, node in enumerate(columns)}
    for row, node in enumerate(rows):
        for other, weight in graph.neighbourhood(node).weights.items():
            if other in places:
                block[row, places[other]] = weight
    return block


def _stationary(graph: Graph, group: list[int]) -> NDArray[np.float64]:
    """π with π·W = π and Σπ = 1, which together are π·(I - W + 11ᵀ) = 1ᵀ."""
    system = np.eye(len(group)) - _block(graph, group, group) + 1
    return np.linalg.solve(system.T, np.ones(len(group))).astype(np.float64)
