import random

import numpy as np
import pytest

from gossiplab.configfile import load_experiment, load_graph
from gossiplab_node.errors import InputError
from gossiplab_node.topology.outage import Outage


def random_outage(graph, seed):
    draw = random.Random(seed)
    away = draw.sample(range(graph.nodes), draw.randint(0, 3))
    return Outage(frozenset(away), frozenset(map(frozenset, draw.sample(graph.links(), draw.randint(0, 2)))))


def repaired_matrix(graph, outage):
    matrix = np.zeros((graph.nodes, graph.nodes))
    for node in range(graph.nodes):
        links = outage.repair(node, graph.neighbourhood(node), graph.directed)
        assert set(links.weights) == {node, *links.sources}
        matrix[node, list(links.weights)] = list(links.weights.values())
    return matrix


@pytest.mark.parametrize("name", ["ring", "star", "torus", "complete", "expander", "random_peers"])
def test_repaired_weights_stay_doubly_stochastic(name):
    graph = load_graph(name, 12)
    for seed in range(20):
        matrix = repaired_matrix(graph, outage := random_outage(graph, seed))
        assert matrix.min() >= 0
        np.testing.assert_allclose([matrix.sum(0), matrix.sum(1)], 1)
        assert all(matrix[node, node] == 1 for node in outage.away)
        assert all(matrix[one, other] == 0 for one, other in outage.cut)


def test_a_directed_mean_stays_plain():
    graph = load_graph("consensus", 12)
    for seed in range(20):
        for row in repaired_matrix(graph, random_outage(graph, seed)):
            np.testing.assert_allclose(row[row > 0], 1 / np.count_nonzero(row))


def test_the_ring_holds_all_who_are_present_and_no_cut_link():
    graph = load_graph("ring", 9)
    for seed in range(200):
        outage = random_outage(graph, seed)
        ring = outage.ring(list(range(9)))
        assert sorted(ring) == sorted(set(range(9)) - outage.away)
        assert not outage.cut & {frozenset((ring[i - 1], ring[i])) for i in range(len(ring))}


def test_three_nodes_with_a_cut_link_have_no_ring():
    assert Outage(cut=frozenset([frozenset((0, 1))])).ring([0, 1, 2]) == []


@pytest.mark.parametrize(
    ("topology", "fault", "message"),
    [
        ("ring", {"name": "leave", "node": 8}, "count from 0 to 7"),
        ("ring", {"name": "cut", "link": [0, 2]}, "does not have"),
        ("ring", {"name": "cut", "node": 2}, "takes `link`"),
        ("ring", {"name": "straggle", "node": 2}, "takes `delay` and `node`"),
        ("ring", {"name": "leave", "node": 2, "start": 9, "end": 9}, "after `start`"),
        ("exponential", {"name": "leave", "node": 2}, "keep the mean"),
    ],
)
def test_impossible_faults_are_refused_before_the_run(topology, fault, message):
    with pytest.raises(InputError, match=message):
        load_experiment({"topology": topology, "faults": [fault]})
