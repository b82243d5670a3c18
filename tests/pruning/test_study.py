"""Pruning studies in real worker processes."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab_node.config.pruning import Cell
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.errors import InputError
from gossiplab_node.pruning import load_model

STUDY = {
    "nodes": 4,
    "model": "cnn",
    "data": {"partition": "transforms", "validation": 0.1},
    "train": {"steps": 40, "momentum": 0.9, "eval_every": 0, "eval_average": False},
    "algorithm": {"name": "ring_allreduce", "local_steps": 20, "rounds": 1},
    "pruning": {"strategies": [], "cells": ["gup-80-finetune"], "finetune": {"steps": 6, "local_steps": 2}},
}


def table(folder):
    rows = pd.read_csv(folder.table("pruning"))
    return rows.set_axis([Cell(*cell).name for cell in rows[list(Cell._fields)].to_numpy()])


def untimed(folder):
    return table(folder).filter(regex="^(?!.*(latency|speedup))")


def saved_models(finished, name):
    experiment = load_experiment(finished.folder.config).experiment
    store, cell = CellStore(finished.folder, experiment), Cell.named(name)
    return [load_model(store.model(cell, node)) for node in store.saved_nodes(cell)]


def test_a_study_is_the_same_on_any_workers_and_leaves_the_training_alone(run):
    cells = "pruning.cells=[random-50, slim-50-finetune, gup-80-finetune]", "pruning.finetune.stages=2"
    one, three = (run(STUDY, *cells, "pruning.int8=true", workers=workers) for workers in (1, 3))
    assert untimed(one.folder).equals(untimed(three.folder))
    plain = run({key: value for key, value in STUDY.items() if key != "pruning"})
    assert (
        one.model_files() == plain.model_files() and one.summary["bytes_sent"] == plain.summary["bytes_sent"]
    )

    rows = table(one.folder)
    leading = "node,strategy,percent,recovery,accuracy,latency_ms,batch_latency_ms,nonzero,file_bytes"
    assert ",".join(rows.columns).startswith(leading) and rows.notna().all(axis=None) and len(rows) == 5 * 4
    assert list(rows.accuracy["none-0-none"]) == [row["accuracy"] for row in one.table("metrics")]
    sent = rows.groupby(level=0).sum(numeric_only=True)
    assert sent.exchange_bytes_dense["none-0-none"] == one.summary["bytes_sent"]  # training had one round too
    assert sent.finetune_bytes["none-0-none"] == 0
    # Masks that differ fill in the partial sums, and one agreed mask does not.
    assert sent.exchange_bytes_bitmask["random-50-none"] > 0.8 * sent.exchange_bytes_dense["none-0-none"]
    assert sent.exchange_bytes_auto["gup-80-finetune"] < 0.25 * sent.exchange_bytes_dense["none-0-none"]
    assert sent.finetune_bytes["gup-80-finetune"] < 0.6 * sent.finetune_bytes["none-0-finetune"]


@pytest.mark.parametrize(
    ("topology", "algorithm", "nodes"),
    [
        *((t, a, n) for t, a in [("ring", "ring_allreduce"), ("consensus", "consensus")] for n in (8, 12)),
        *[("consensus", "consensus", 4), ("star", "fedavg", 4), ("ring", "sparq", 3)],
        ("exponential", "push_sum", 4),
    ],
)
def test_all_nodes_finetune_under_one_mask(run, topology, algorithm, nodes):
    keys = {"topology": topology, "algorithm.name": algorithm, "nodes": nodes, "pruning.finetune.save": "all"}
    finished = run(STUDY, *(f"{key}={value}" for key, value in keys.items()), "train.steps=30", workers=2)
    masks = torch.stack([model[3].weight == 0 for model in saved_models(finished, "gup-80-finetune")])
    assert len(masks) == nodes and (masks == masks[0]).all()
    assert list(table(finished.folder).sparsity["gup-80-finetune"]) == pytest.approx([0.8] * nodes, abs=1e-3)


def test_under_push_sum_every_nodes_data_counts_equally_in_finetuning(run, tmp_path):
    """Node i holds class i, and this loss raises that class's bias at a constant rate."""
    (tmp_path / "own.py").write_text(
        "def loss(outputs, y):\n    return -outputs.gather(1, y[:, None]).mean()\n"
    )
    inputs, labels = np.eye(6, dtype=np.float32), [0, 1, 2] * 2
    np.savez(path := tmp_path / "own.npz", x_train=inputs, y_train=labels, x_test=inputs, y_test=labels)
    finetune = {"steps": 300, "lr": 0.01, "local_steps": 1, "stages": 3}
    config = {
        "topology": {"directed": True, "edges": [[0, 1], [1, 2], [2, 0], [0, 2]]},
        "algorithm": "push_sum",
        "model": "softmax",
        "data": {"name": str(path), "partition": "sorted"},
        "train": {"steps": 1, "lr": 0.001, "loss": f"{tmp_path}/own.py:loss"},
        "pruning": {"strategies": [], "cells": ["gup-50-finetune"], "finetune": finetune},
    }
    finished = run(config)
    for cell in "none-0-finetune", "gup-50-finetune":
        assert saved_models(finished, cell)[0].bias.tolist() == pytest.approx([1, 1, 1], abs=0.02)


@pytest.mark.parametrize(("topology", "algorithm"), [("ring", "ring_allreduce"), ("consensus", "consensus")])
def test_every_encoding_gives_the_same_weights_when_the_nodes_zeros_differ(
    run, tmp_path, topology, algorithm
):
    """Softmax starts at zero, and a pixel that is blank in all of a node's few samples leaves its weights so."""
    random = torch.Generator().manual_seed(0)
    inputs, labels = (torch.rand(8, 400, generator=random) < 0.05).float().numpy(), [0, 1] * 4
    np.savez(path := tmp_path / "blank.npz", x_train=inputs, y_train=labels, x_test=inputs, y_test=labels)
    config = {"nodes": 4, "model": "softmax", "topology": topology, "data": str(path), "train": {"steps": 2}}
    dense, *others = (
        run(config, f"algorithm={{name: {algorithm}, encoding: {encoding}}}")
        for encoding in ("dense", "bitmask", "index", "auto")
    )
    for other in others:
        assert other.model_files() == dense.model_files()
        assert other.summary["bytes_sent"] < 0.8 * dense.summary["bytes_sent"]


@pytest.mark.parametrize("width", [4, 16], ids=["as it is built", "once it is slim"])
def test_a_resnet_trains_with_a_first_stage_of_four_channels(run, width):
    """Torch's fp32 kernel for its first strided shortcut would corrupt the worker's heap."""
    model, train = {"name": "resnet20", "options": {"width": width}}, {"steps": 5, "precision": "fp32"}
    pruning = {"strategies": [], "cells": ["slim-80-finetune"], "finetune": {"steps": 5, "stages": 2}}
    finished = run({"nodes": 1, "model": model, "train": train, "pruning": pruning})
    assert not finished.summary.get("restarts")
    assert saved_models(finished, "slim-80-finetune")[0][0].out_channels == 4


def test_the_thesis_schedule_averages_once_and_not_at_the_end(run):
    config = {key: value for key, value in STUDY.items() if key not in ("pruning", "algorithm")}
    schedule = (
        "train={epochs: 0.5, eval_every: 5}",
        "algorithm={name: ring_allreduce, local_epochs: 0.25, rounds: 1}",
    )
    finished = run(config, *schedule)
    rows = [row for row in finished.table("metrics") if row["node"] == 0]
    assert [(row["step"], row["rounds"]) for row in rows] == [(5, 0), (10, 1), (15, 1), (20, 1)]
    assert [row["disagreement"] == 0 for row in rows] == [False, True, False, False]


def test_a_lost_worker_costs_neither_the_training_nor_a_finished_cell(run, session, tmp_path):
    cells = "pruning.cells=[lup-20, lup-40, lup-60, lup-80, gup-80-finetune]"
    experiment = load_experiment(STUDY, [cells]).experiment
    folder, notes = create_run(experiment, tmp_path / "killed"), []

    class Killer:
        def progress(self, progress):
            pass

        def notify(self, message):
            notes.append(message)
            if len(notes) == 1:
                for child in psutil.Process().children(recursive=True):
                    if str(folder.log(1)) in (file.path for file in child.open_files()):
                        os.kill(child.pid, signal.SIGKILL)

    session.run(experiment, prepare(experiment), folder, 2, Killer())
    log = folder.log(0).read_text()
    assert folder.read_summary()["restarts"] == 1
    assert log.count("mean accuracy") == log.count("cell none-0-none") == 1
    assert untimed(folder).equals(untimed(run(STUDY, cells).folder))


def test_what_cannot_be_pruned_is_refused_before_the_training(run):
    sources = "topology={directed: true, edges: [[0, 2], [1, 2], [2, 3]]}", "algorithm=consensus"
    with pytest.raises(InputError, match="no node can reach all others"):
        run(STUDY, *sources, "train.steps=1000000000")


def test_a_run_that_does_not_prune_imports_nothing_for_it():
    code = "import sys, gossiplab_node.worker.process; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"gossiplab_node.pruning", "torch_pruning", "torchvision"} & set(modules.split())
