import pytest

from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology import build_graph
from gossiplab_node.topology.suitability import check_suitable

SPLIT = {"edges": [(0, 1), (1, 2), (3, 4), (4, 5)]}


def check(algorithm, topology, nodes=6):
    return check_suitable(
        algorithm,
        ALGORITHMS.get(algorithm, AlgorithmSpec()),
        build_graph(TopologyConfig.model_validate(topology), nodes, 0),
    )


@pytest.mark.parametrize(
    ("algorithm", "topology", "reason"),
    [
        *((name, "exponential", "is directed") for name in ("dpsgd", "choco", "sparq", "lean_gossip")),
        *(
            (name, "random_peers", "change every round")
            for name in ("choco", "sparq", "lean_gossip", "fedavg")
        ),
        *((name, SPLIT, "no link joins nodes 3, 4, 5") for name in ("sparq", "consensus", "my.py:Own")),
        ("dpsgd", {"edges": [(1, 2), (2, 3), (3, 4), (4, 5)]}, "nodes count from 0"),
        ("ring_allreduce", "star", "no cycle"),
        ("fedavg", "ring", "act as the server"),
        ("push_sum", "dag", "not strongly connected"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(algorithm, topology, reason):
    with pytest.raises(InputError, match=reason):
        check(algorithm, topology)


@pytest.mark.parametrize(
    ("algorithm", "topology"),
    [
        ("local", SPLIT),
        ("sparq", "star"),
        ("dpsgd", "random_peers"),
        ("consensus", "one_peer_exponential"),
        ("push_sum", "one_peer_exponential"),
        ("ring_allreduce", "torus"),
        ("fedavg", "star"),
    ],
)
def test_what_works_passes_in_silence(algorithm, topology):
    assert check(algorithm, topology) == []


def test_uneven_influence_is_told_unless_the_algorithm_corrects_it():
    [notice] = check("consensus", "dag")
    assert "nodes 1, 2, 3, 4, 5 cannot reach" in notice and "node 0 100%" in notice
    lopsided = {"directed": True, "edges": [(0, 1), (1, 2), (2, 0), (0, 2)]}
    assert "node 0 44.4%, node 2 33.3%, node 1 22.2%" in check("my.py:Own", lopsided, 3)[0]
    assert check("push_sum", lopsided, 3) == []


def test_a_prime_torus_is_called_a_ring():
    assert "is a ring" in check("sparq", "torus", 7)[0]
