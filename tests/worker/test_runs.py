"""Whole runs in real worker processes, over real gRPC."""

import numpy as np
import pytest
import safetensors.torch
import torch

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.errors import InputError, RunError

NOISY_MODEL = """
import random
import numpy as np
from torch import nn

class Noise(nn.Module):
    def forward(self, x):
        return x + 0.1 * (random.random() + np.random.rand()) * self.training

def build(shape, classes):
    return nn.Sequential(
        nn.Flatten(), Noise(), nn.Linear(64, 12), nn.BatchNorm1d(12), nn.Dropout(0.3), nn.Linear(12, classes)
    )

def wrong(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 3))
"""
TOPOLOGY = {"consensus": "consensus", "fedavg": "star", "push_sum": "one_peer_exponential"}
SOFTMAX = {"nodes": 4, "model": "softmax", "train": {"steps": 40, "eval_every": 20, "device": "cpu"}}


@pytest.fixture
def noisy(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_MODEL)
    return {
        "nodes": 4,
        "model": f"{tmp_path}/noisy.py:build",
        "data": {"name": "digits", "partition": "dirichlet"},
        "train": {"steps": 32, "eval_every": 12, "momentum": 0.5, "device": "cpu"},
    }


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_placement_changes_nothing_and_receivers_count_what_was_sent(run, noisy, algorithm):
    noisy |= {"algorithm": algorithm, "topology": TOPOLOGY.get(algorithm, "ring")}
    one, *others = (run(noisy, workers=workers) for workers in (1, 3, 4))
    for other in others:
        assert other.model_files() == one.model_files()
        assert all(other.untimed(table) == one.untimed(table) for table in ("metrics", "average", "links"))
    links = others[-1].table("links")
    assert all(link["bytes_sent"] == link["bytes_received"] > 0 for link in links)
    assert sum(link["bytes_received"] for link in links) == one.summary["bytes_sent"]
    assert (one.summary["bytes_sent"] > one.summary["payload_bytes"] > 0) == (algorithm != "local")


def test_only_the_seed_changes_the_weights(run, noisy):
    noisy["algorithm"] = {"name": "sparq", "compressor": {"name": "qsgd_randk", "ratio": 0.2}}
    weights = run(noisy).model_files()
    watched = run(
        noisy, "train.eval_every=1", "checkpoint.every=7", "link.rate=10mbit", "link.jitter=1ms", workers=2
    )
    assert watched.model_files() == weights
    assert run(noisy, "seed=1").model_files() != weights


def test_planned_faults_repeat_on_any_number_of_workers(run, noisy):
    noisy["faults"] = [{"name": "leave", "node": 1, "start": 6, "end": 26}]
    one, four = run(noisy), run(noisy, workers=4)
    assert one.model_files() == four.model_files()
    away = [row for row in four.table("metrics") if row["node"] == 1]
    assert away[0]["accuracy"] == away[1]["accuracy"] != away[2]["accuracy"]
    assert away[0]["bytes_sent"] == away[1]["bytes_sent"] < away[2]["bytes_sent"]


def test_the_reported_accuracies_are_those_of_the_saved_models(run):
    finished = run(SOFTMAX, "algorithm=sparq", "data.partition=sorted", "train.eval_samples=50", workers=2)
    data = prepare(load_experiment(SOFTMAX).experiment)
    x, y = np.load(data / "x_test.npy").reshape(-1, 64), np.load(data / "y_test.npy")
    models = [safetensors.torch.load(file) for file in finished.model_files()]
    scores = np.stack([x @ model["weight"].numpy().T + model["bias"].numpy() for model in models])
    accuracies, summary = (scores.argmax(2) == y).mean(1), finished.summary
    assert [row["accuracy"] for row in finished.table("metrics")[4:]] == pytest.approx(accuracies)
    assert summary["accuracy_mean"] == pytest.approx(accuracies.mean())
    assert summary["accuracy_spread"] == pytest.approx(1.96 * accuracies.std() / 2)
    assert summary["accuracy_of_average"] == pytest.approx((scores.mean(0).argmax(1) == y).mean())
    assert summary["accuracy_of_average"] > summary["accuracy_mean"] + 0.1
    assert [row["step"] for row in finished.table("average")] == [20, 40]


def test_bytes_are_payloads_envelopes_and_markers(run):
    dense = run(SOFTMAX, "algorithm=dpsgd", workers=2).summary
    silent = run(SOFTMAX, "algorithm={name: sparq, local_steps: 1, trigger: 1e30}", workers=2).summary
    envelopes = 8 * (1 + 39 * 3)  # a length, and from round 1 on the round's tag and number
    assert dense["payload_bytes"] == 8 * 40 * 4 * 650
    assert dense["bytes_sent"] == dense["payload_bytes"] + envelopes
    assert (silent["bytes_sent"], silent["payload_bytes"], silent["silent_share"]) == (envelopes, 0, 1)


@pytest.mark.parametrize(("algorithm", "shared"), [("ring_allreduce", True), ("choco", False)])
def test_dense_algorithms_average_batchnorm_statistics_and_compressed_ones_do_not(
    run, noisy, algorithm, shared
):
    finished = run(noisy | {"algorithm": algorithm})
    first, second, *_ = map(safetensors.torch.load, finished.model_files())
    assert torch.equal(first["3.running_var"], second["3.running_var"]) == shared
    assert first["3.running_var"].min() > 0
    assert torch.equal(first["3.num_batches_tracked"], torch.tensor(32))


@pytest.mark.parametrize("workers", [1, 4])
def test_the_virtual_clock_adds_up_the_critical_path_and_does_not_wait(run, workers):
    link = "link={rate: 80bit, delay: 2s, clock: virtual}"
    straggler = "faults={name: straggle, node: 2, delay: 100s, start: 10, end: 15}"
    summary = run(SOFTMAX, "algorithm=dpsgd", link, straggler, workers=workers).summary
    modelled = summary["bytes_sent"] / 8 / 10 + 40 * 2
    assert summary["clock"] == "virtual"
    assert modelled < summary["train_seconds"] < modelled + 500 + 30
    assert (
        summary["bytes_sent"]
        == summary["bytes_received"]
        == run(SOFTMAX, "algorithm=dpsgd").summary["bytes_sent"]
    )


@pytest.mark.parametrize("workers", [1, 4])
def test_on_the_real_clock_messages_wait(run, workers):
    summary = run(SOFTMAX, "algorithm=dpsgd", "link={rate: 1mbit, delay: 5ms}", workers=workers).summary
    assert summary["train_seconds"] > 40 * (8 * 2600 / 1e6 + 0.005)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_and_two_nodes_work(run, algorithm):
    for nodes in (1, 2):
        summary = run(SOFTMAX | {"algorithm": algorithm, "nodes": nodes}, workers=2).summary
        assert summary["accuracy_mean"] > 0.7


def test_a_run_that_diverges_fails_and_names_the_key(run, tmp_path):
    with pytest.raises(RunError, match=r"diverged.*algorithm\.consensus_step"):
        run(
            SOFTMAX,
            "algorithm={name: choco, compressor: randk, consensus_step: 1}",
            "train.steps=5000",
            workers=2,
        )
    assert '"status": "failed"' in (tmp_path / "run-0/summary.json").read_text()
    with pytest.raises(RunError, match=r"diverged.*train\.lr"):
        run(SOFTMAX, "model=mlp", "train.lr=1e4")


def test_a_model_with_the_wrong_output_is_bad_input(run, noisy):
    with pytest.raises(InputError, match=r"a score for each class, \(2, 10\), but returned \(2, 3\)"):
        run(noisy | {"model": noisy["model"].replace(":build", ":wrong")})


def test_the_quickstart_reaches_95_percent_and_needs_its_peers_for_that(run):
    assert run("quickstart").summary["accuracy_mean"] >= 0.95
    assert run("quickstart", "algorithm=local").summary["accuracy_mean"] < 0.85


@pytest.mark.gpu
@pytest.mark.parametrize("algorithm", ["sparq", "lean_gossip", "ring_allreduce"])
def test_on_a_gpu_a_deterministic_run_repeats(run, noisy, algorithm):
    one, two = (
        run(
            noisy | {"algorithm": algorithm}, "train.device=auto", "train.deterministic=true", workers=workers
        )
        for workers in (1, 2)
    )
    assert one.summary["device"] == "cuda"
    assert one.summary["accuracy_mean"] > 0.3
    assert one.model_files() == two.model_files()
