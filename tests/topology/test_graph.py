import itertools
import random
import tracemalloc

import networkx as nx
import numpy as np
import pytest

from gossiplab_node.config.link import LinkConfig, LinkShape
from gossiplab_node.config.topology import KINDS, TopologyConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology import build_graph


def build(nodes=None, seed=0, **keys):
    config = TopologyConfig(**keys)
    return build_graph(config, nodes or config.fixed_nodes, seed)


def assert_invariants(graph, round=0):
    matrix, links = graph.matrix(round), set(graph.links())
    assert (matrix >= 0).all()
    assert np.allclose(matrix.sum(axis=1), 1, rtol=0, atol=1e-14)
    assert graph.directed or (matrix == matrix.T).all()
    assert graph.keeps_mean() == np.allclose(matrix.sum(axis=0), 1)
    for node in range(graph.nodes):
        view = graph.neighbourhood(node, round)
        assert list(view.weights) == sorted((node, *view.sources))
        assert view.sources == tuple(other for other in matrix[node].nonzero()[0] if other != node)
        assert view.targets == tuple(other for other in matrix[:, node].nonzero()[0] if other != node)
        assert {(node, other) for other in view.targets} <= links
    assert links == {
        pair for pair in itertools.product(range(-1, graph.nodes + 1), repeat=2) if graph.has_link(*pair)
    }
    if order := graph.ring_order():
        assert sorted(order) == list(range(graph.nodes))
        assert graph.nodes == 1 or set(itertools.pairwise([*order, order[0]])) <= links


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_a_connected_mixing_matrix_at_any_size(kind):
    for nodes in [*range(1, 18), 25, 35]:
        graph = build(nodes, kind=kind)
        for round in range(3 if graph.varies else 1):
            assert_invariants(graph, round)
        assert not graph.cut_off()
        assert 0 < graph.spectral_gap <= 1 + 1e-12
        assert graph.keeps_mean() or kind == "dag"
        assert graph.ring_order() or kind not in ("ring", "complete", "torus", "exponential")


@pytest.mark.parametrize("directed", [False, True])
def test_random_edge_lists_agree_with_networkx_and_with_matrix_powers(directed):
    draw = random.Random(0)
    for _ in range(150):
        nodes = draw.randint(2, 6)
        edges = [(draw.randrange(nodes), draw.randrange(nodes)) for _ in range(draw.randint(0, 3 * nodes))]
        graph = build_graph(TopologyConfig(edges=edges, directed=directed, nodes=nodes), nodes, 0)
        assert_invariants(graph)
        oracle = nx.empty_graph(nodes, nx.DiGraph)
        oracle.add_edges_from(edges if directed else edges + [edge[::-1] for edge in edges])
        assert bool(graph.cut_off()) != nx.is_weakly_connected(oracle)
        assert graph.heard_by_all() == [n for n in oracle if len(nx.descendants(oracle, n)) == nodes - 1]
        assert bool(graph.ring_order()) == any(len(cycle) == nodes for cycle in nx.simple_cycles(oracle))
        assert np.allclose(graph.influence(), np.linalg.matrix_power(graph.matrix(), 4096).mean(axis=0))


def test_weights_are_metropolis_hastings_or_the_plain_mean():
    assert build(1, kind="ring").neighbourhood(0).weights == {0: 1}
    assert build(2, kind="ring").neighbourhood(0).weights == {0: 1 / 2, 1: 1 / 2}
    assert build(8, kind="ring").neighbourhood(0).weights == {0: 1 / 3, 1: 1 / 3, 7: 1 / 3}
    assert build(4, kind="star").neighbourhood(2).weights == {0: 1 / 4, 2: 3 / 4}
    assert build(4, kind="dag").neighbourhood(0).weights == {0: 1}
    assert build(4, kind="dag").neighbourhood(3).weights == {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}


def test_a_rings_spectrum_has_its_closed_form():
    ring = build(60, kind="ring")
    assert ring.spectral_gap == pytest.approx(2 / 3 * (1 - np.cos(2 * np.pi / 60)))
    assert ring.beta == pytest.approx(4 / 3)


def test_one_peer_exponential_gives_the_exact_mean_in_log_n_rounds():
    graph = build(16, kind="one_peer_exponential")
    assert (np.linalg.multi_dot([graph.matrix(round) for round in range(3, 7)]) == 1 / 16).all()


@pytest.mark.parametrize(("kind", "rounds"), [("one_peer_exponential", 4), ("random_peers", 2000)])
def test_a_varying_graphs_spectrum_is_that_of_its_rounds(kind, rounds):
    graph = build(12, kind=kind)
    matrices = [graph.matrix(round) for round in range(rounds)]
    second = np.linalg.eigvalsh(np.mean([matrix.T @ matrix for matrix in matrices], axis=0))[-2]
    assert graph.spectral_gap == pytest.approx(1 - second**0.5, abs=0.03 if rounds > 4 else 1e-9)
    assert graph.beta == pytest.approx(abs(1 - np.linalg.eigvals(matrices[0])).max())


@pytest.mark.parametrize("kind", ["expander", "random_peers"])
def test_random_graphs_are_regular_and_follow_the_seed(kind):
    first, again, other = (build(20, seed, kind=kind, degree=3).matrix(5) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert set(first.flat) == {0, 1 / 4}


@pytest.mark.parametrize("kind", ["ring", "star", "dag", "random_peers"])
def test_ten_thousand_nodes_need_no_dense_matrix(kind):
    tracemalloc.start()
    graph = build(10_000, kind=kind)
    assert not graph.cut_off()
    assert graph.influence().sum() == pytest.approx(1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000**2 / 2


def test_own_weights_shapes_and_resources():
    graph = build(
        edges=[(0, 1), (1, 2)],
        weights=[["2/3", "1/3", 0], ["1/3", "1/6", "50%"], [0, 0.5, 0.5]],
        links=[{"between": (0, 1), "rate": "1kbit"}, {"sender": 1, "receiver": 0, "delay": 0}],
        resources=[{"cpus": 2}, {"node": 1, "cpus": 0.5, "memory": "1GiB", "uplink": "2kbit"}],
    )
    assert graph.neighbourhood(1).weights == pytest.approx({0: 1 / 3, 1: 1 / 6, 2: 1 / 2})
    default = LinkConfig(rate=5, delay=7, uplink=9)
    assert graph.shape(0, 1, default) == LinkShape(rate=1000, delay=7)
    assert graph.shape(1, 0, default) == LinkShape(rate=1000, delay=0)
    assert graph.shape(1, 2, default) == LinkShape(rate=5, delay=7)
    assert [graph.uplink(node, default) for node in (0, 1)] == [9, 2000]
    assert [graph.limits(node) for node in (0, 1)] == [(2, None), (0.5, 2**30)]
    assert graph.hub() == 1


@pytest.mark.parametrize(
    ("nodes", "keys", "message"),
    [
        (4, {"edges": [(0, 1)]}, "written for 2 nodes"),
        (5, {"kind": "expander", "degree": 3}, "make one of them even"),
        (8, {"kind": "expander", "degree": 2}, "at least 3"),
        (10_000, {"kind": "complete"}, "the limit is"),
        (8, {"kind": "ring", "links": {"between": (0, 4)}}, "from 0 to 4"),
        (8, {"kind": "ring", "resources": {"node": 8}}, "count from 0 to 7"),
        (2, {"kind": "ring", "weights": [[1], [1]]}, "2 rows of 2"),
        (2, {"kind": "ring", "weights": [[0.5, 0.4], [0.4, 0.6]]}, "row 0 sums to 0.9"),
        (2, {"kind": "ring", "weights": [[0.5, 0.5], [0.4, 0.6]]}, "must be equal"),
        (2, {"kind": "ring", "weights": [[0, 1], [1, 0]]}, "never agree"),
        (2, {"kind": "ring", "weights": [[1, 0], [0, 1]]}, "a link leads from 1 to 0"),
        (2, {"kind": "dag", "weights": [[0.5, 0.5], [0.5, 0.5]]}, "no link leads from 1 to 0"),
    ],
)
def test_an_impossible_graph_is_refused(nodes, keys, message):
    with pytest.raises(InputError, match=message):
        build(nodes, **keys)
