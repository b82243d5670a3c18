import os

import pytest

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.plan import Plan


def plan(nodes, workers):
    places = {"folder": "run", "data": "data", "addresses": ["unix:socket"] * workers}
    return Plan(experiment=Experiment(nodes=nodes), name="run", runtime="local", **places)


@pytest.mark.parametrize("nodes", [1, 2, 7, 12, 61])
def test_each_node_has_one_worker_and_workers_differ_by_at_most_a_node(nodes):
    for workers in range(1, nodes + 1):
        placed = plan(nodes, workers)
        hosted = [placed.nodes_of(worker) for worker in range(workers)]
        assert [node for block in hosted for node in block] == list(range(nodes))
        assert all(placed.worker_of(node) == worker for worker in range(workers) for node in hosted[worker])
        assert max(map(len, hosted)) - min(map(len, hosted)) <= 1


def test_patience_follows_the_workers_on_each_core_and_never_falls_below_a_lone_workers(monkeypatch):
    monkeypatch.delenv("GOSSIPLAB_PATIENCE", raising=False)

    def patience(workers, cores):
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        return plan(64, workers).patience

    alone = patience(1, 1)
    assert patience(1, 256) == patience(64, 64) == patience(1, None) == alone
    assert patience(64, 2) == patience(32, 1) == 2 * patience(32, 2) > 2 * alone


def test_the_users_patience_stands_however_crowded_the_cores_are(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", "3")
    assert plan(64, 64).patience == 3
