import networkx as nx
import pytest

from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.topology import build_graph
from gossiplab_node.topology.pairing import MOST_PARTNERS, partners


def graph_of(shape):
    shape = nx.convert_node_labels_to_integers(shape)
    return build_graph(TopologyConfig(edges=list(shape.edges)), len(shape), 0)


def meetings_in_a_row(lists):
    """How many steps it takes if two nodes meet once each is the other's next partner."""
    waiting, steps = [list(own) for own in lists], 0
    while any(waiting):
        ready = [i for i, own in enumerate(waiting) if own and waiting[own[0]][0] == i]
        assert ready, "the nodes wait for each other in a circle"
        for i in ready:
            waiting[i].pop(0)
        steps += 1
    return steps


SHAPES = [
    nx.star_graph(12),
    nx.complete_graph(20),
    nx.barbell_graph(9, 1),
    nx.complete_bipartite_graph(2, 15),
    *(nx.connected_watts_strogatz_graph(25, 2 + seed, 0.5, seed=seed) for seed in range(8)),
    *(nx.barabasi_albert_graph(30, 1 + seed % 3, seed=seed) for seed in range(8)),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_partners_are_mutual_neighbours_who_connect_all_and_never_deadlock(shape):
    lists = partners(graph := graph_of(shape), seed=0)
    used = nx.Graph(dict(enumerate(lists)))
    assert all(graph.has_link(i, j) and i in lists[j] for i, own in enumerate(lists) for j in own)
    assert nx.is_connected(used)
    assert meetings_in_a_row(lists) < 2 * max(map(len, lists))


@pytest.mark.parametrize(
    "shape", [nx.cycle_graph(7), nx.grid_2d_graph(3, 5, periodic=True), nx.star_graph(9)]
)
def test_a_sparse_graph_keeps_all_its_links(shape):
    assert sum(map(len, partners(graph_of(shape), seed=0))) == 2 * len(shape.edges)


def test_a_dense_graph_is_thinned_by_the_seed():
    graph = graph_of(nx.complete_graph(40))
    assert max(map(len, partners(graph, 0))) == MOST_PARTNERS
    assert partners(graph, 0) == partners(graph, 0) != partners(graph, 1)


def test_a_round_on_a_long_ring_takes_two_meetings():
    assert meetings_in_a_row(partners(graph_of(nx.cycle_graph(60)), 0)) == 2


def test_a_node_alone_has_no_partner():
    assert partners(build_graph(TopologyConfig(kind="ring"), 1, 0), 0) == [()]
