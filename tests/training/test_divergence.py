"""Real runs that end near the line between a ruined model and a healthy one."""

import math

import pytest

from gossiplab_node.errors import RunError

SOFTMAX = {"nodes": 4, "model": "softmax", "train": {"steps": 300, "eval_every": 100, "device": "cpu"}}
GUESS = math.log(10)


def test_models_that_a_large_consensus_step_has_ruined_fail_the_run(run):
    algorithm = "algorithm={name: choco, compressor: topk, consensus_step: 0.4}"
    with pytest.raises(RunError, match=r"by step 600: .* than a guess\. Lower `algorithm\.consensus_step`"):
        run(SOFTMAX, algorithm, "train.steps=600")


def test_a_high_loss_with_a_good_accuracy_is_no_divergence(run):
    summary = run(SOFTMAX, "algorithm=dpsgd", "train.lr=30000").summary
    assert summary["loss"] > 3 * GUESS
    assert summary["accuracy_mean"] > 0.8


def test_a_node_that_knows_only_its_own_classes_has_not_diverged(run):
    summary = run(SOFTMAX, "algorithm=local", "nodes=10", "data.partition=sorted").summary
    assert summary["accuracy_min"] < 0.2
    assert summary["test_loss"] > GUESS


def test_a_run_too_short_to_settle_is_not_judged(run):
    summary = run(SOFTMAX, "model=mlp", "algorithm=local", "train={steps: 3, lr: 20}").summary
    assert summary["loss"] > 3 * GUESS
    assert summary["accuracy_min"] < 0.2
