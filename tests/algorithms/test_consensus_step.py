import math

import pytest
import torch

from gossiplab_node.algorithms.consensus_step import consensus_step
from gossiplab_node.algorithms.trigger import should_send
from gossiplab_node.compression import build_compressor
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.config.compression import COMPRESSORS
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology import build_graph

SHAPE = torch.Size([10, 20])

SCALED = """
import numpy as np
from gossiplab_node.compression import Codec

class Scaled(Codec):
    def encode(self, values):
        return (values * {factor}).numpy().tobytes()

    def decode(self, payload, count):
        return np.frombuffer(payload, np.float32)
"""


def setting(kind="ring", nodes=4, shape=SHAPE, name="choco", **keys):
    config = AlgorithmConfig(name=name, **keys).resolved(directed=False)
    graph = build_graph(TopologyConfig(kind=kind), nodes, seed=0)
    return config, build_compressor(config.compressor, [shape]), graph, [shape]


def step(steps=math.inf, seed=0, **keys):
    torch.manual_seed(seed)
    return consensus_step(*setting(**keys), steps)


def disagreement(config, compressor, graph, shapes, gamma, rounds):
    size = shapes[0].numel()
    """What gossip alone leaves of the nodes' spread, with the real compressor and trigger."""
    x, estimates = torch.randn(graph.nodes, size), torch.zeros(graph.nodes, size)
    mixing = torch.tensor(graph.matrix(), dtype=torch.float32) - torch.eye(graph.nodes)
    states, start = [{} for _ in x], x.std(0).mean()
    for _ in range(rounds):
        for drift, estimate, state in zip(x - estimates, estimates, states, strict=True):
            if not config.trigger or should_send(config.trigger, state, float(drift.dot(drift)), 0, 1):
                compressor.compress(drift)[1].add_to(estimate)
        x += gamma * mixing @ estimates
        if (left := x.std(0).mean() / start) > 100:
            break
    return left


def test_a_number_is_kept():
    assert step(consensus_step=0.37) == 0.37
    assert step(consensus_step=1) == 1


def test_theory_is_the_theorems_value():
    # A ring of 4 has δ = 2/3 and β = 4/3, and this compressor ω = 1/2.
    compressor = {"name": "topk", "ratio": 0.5}
    assert step(consensus_step="theory", compressor=compressor) == pytest.approx(9 / 1022)


@pytest.mark.parametrize("kind", ["ring", "torus", "complete", "star"])
def test_without_compression_choco_is_dpsgd(kind):
    assert step(kind=kind, nodes=16, compressor="identity") == 1


@pytest.mark.parametrize("rule", ["auto", "theory"])
def test_a_single_node_has_a_step_too(rule):
    assert 0 < step(nodes=1, consensus_step=rule) <= 1


@pytest.mark.parametrize(("kind", "name"), [("ring", "choco"), ("star", "sparq")])
@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_auto_reaches_consensus(compressor, kind, name):
    torch.manual_seed(0)
    parts = setting(kind, name=name, compressor={"name": compressor, "ratio": 0.1, "levels": 4})
    assert disagreement(*parts, consensus_step(*parts), 300) < 0.2
    assert disagreement(*parts, consensus_step(*parts, 100 * parts[0].local_steps), 100) < 1


@pytest.mark.parametrize("compressor", ["topk", "randk", "sign_topk", "sign_randk", "qsgd"])
def test_auto_is_within_a_factor_of_five_of_diverging(compressor):
    torch.manual_seed(0)
    parts = setting("complete", 8, compressor={"name": compressor, "ratio": 0.1, "levels": 2})
    assert disagreement(*parts, 5 * consensus_step(*parts), 300) > 100


def test_random_k_meets_its_closed_form():
    limit = 2 * 0.01 / (2 - 0.01) / (2 / 3 * 4 / 3)
    gamma = step(shape=torch.Size([100_000]), compressor={"name": "randk", "ratio": 0.01})
    assert gamma == pytest.approx(0.6 * limit, rel=0.06)


def test_a_shorter_run_takes_a_larger_step():
    assert 1 >= step(1) > step(100) > step(10_000) > step() > 0


def test_only_the_adaptive_trigger_shortens_the_step():
    half = step(name="sparq", trigger={"name": "adaptive", "silent": 0.5})
    assert half == pytest.approx(step() / 2, rel=0.02)
    assert step(name="sparq", trigger=130) == step()


def test_workers_agree_and_seeds_nearly_do():
    compressor = {"name": "qsgd_randk", "ratio": 0.05}
    assert step(compressor=compressor) == step(compressor=compressor)
    assert step(seed=1, compressor=compressor) == pytest.approx(step(compressor=compressor), rel=0.1)


def test_the_tensor_that_is_compressed_hardest_sets_the_step():
    config, _, graph, _ = setting(compressor={"name": "qsgd", "scope": "tensor"})

    def step_for(sizes):
        torch.manual_seed(0)
        shapes = [torch.Size([size]) for size in sizes]
        compressor = build_compressor(config.compressor, shapes)
        return consensus_step(config, compressor, graph, shapes)

    assert step_for([100] * 500 + [0, 100_000]) == pytest.approx(step_for([100_000]), rel=0.05)


def scaled(folder, factor):
    (folder / "mine.py").write_text(SCALED.format(factor=factor))
    return f"{folder}/mine.py:Scaled"


def test_a_users_compressor_is_measured(tmp_path):
    torch.manual_seed(0)
    parts = setting(nodes=16, compressor=scaled(tmp_path, 1.7))
    assert disagreement(*parts, consensus_step(*parts), 100) < 0.4
    assert disagreement(*parts, 1, 100) > 100


@pytest.mark.parametrize("factor", [0, -1, 3])
def test_a_compressor_that_does_not_contract_is_refused(tmp_path, factor):
    with pytest.raises(InputError, match=f"leaves {(1 - factor) ** 2} times the squared error"):
        step(compressor=scaled(tmp_path, factor))
