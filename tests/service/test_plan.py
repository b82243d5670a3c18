import os

import pytest

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.service.plan import Plan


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


def test_patience_grows_when_workers_crowd_the_cores(monkeypatch):
    monkeypatch.delenv("GOSSIPLAB_PATIENCE", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert [plan(64, workers).patience for workers in (1, 8, 64)] == [10, 10, 80]
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", "3")
    assert plan(64, 64).patience == 3
