"""A large model travels in pieces, unless its links are shaped."""

import pytest

from gossiplab_node.algorithms.algorithm import PIECE

# Each third of it is a little more than a piece, and its length is no multiple of 3.
LARGE = {
    "nodes": 3,
    "model": {"name": "mlp", "options": {"hidden": PIECE // 24}},
    "train": {"steps": 2, "batch_size": 2, "lr": 0.001, "device": "cpu"},
}


@pytest.mark.parametrize(
    ("algorithm", "topology", "delays"),
    [("dpsgd", "ring", 2), ("ring_allreduce", "ring", 8), ("fedavg", "star", 4)],
)
def test_pieces_change_only_the_envelopes_and_a_slow_link_delays_a_model_once(
    run, algorithm, topology, delays
):
    config = LARGE | {"algorithm": {"name": algorithm, "local_steps": 1}, "topology": topology}
    pieces, whole = run(config, workers=2), run(config, "link={delay: 1000s, clock: virtual}", workers=3)
    assert pieces.model_files() == whole.model_files()
    assert pieces.summary["payload_bytes"] == whole.summary["payload_bytes"]
    assert 0 < pieces.summary["bytes_sent"] - whole.summary["bytes_sent"] < 1000
    assert pieces.table("average")[0]["loss"] == whole.table("average")[0]["loss"]
    assert whole.summary["train_seconds"] // 1000 == delays


@pytest.mark.gpu
def test_on_a_gpu_pieces_give_all_nodes_the_same_mean(run):
    finished = run(LARGE, "algorithm={name: ring_allreduce, local_steps: 1}", "train.device=cuda", workers=2)
    assert finished.summary["device"] == "cuda"
    assert len(set(finished.model_files())) == 1
