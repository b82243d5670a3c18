"""Pruning says what it did, on models as people write them."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from gossiplab.cli.app import app
from gossiplab.datasets import prepare_data
from gossiplab.report.document import Report
from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import InputError, RunError
from gossiplab_node.pruning import load_model
from gossiplab_node.tasks.dataset import Dataset

FILE = Path(__file__).with_name("pruned_models.py")
MODELS = runpy.run_path(str(FILE))
TRAIN = {"steps": 20, "lr": 0.05, "eval_every": 0, "precision": "fp32", "device": "cpu"}


def study(name, *cells, **pruning):
    return {
        "nodes": 2,
        "algorithm": "dpsgd",
        "model": f"{FILE}:{name}" if name in MODELS else name,
        "train": TRAIN,
        "pruning": {"strategies": [], "cells": list(cells), "finetune": {"steps": 4}, **pruning},
    }


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def row_of(finished, cell):
    strategy, percent, recovery = cell.split("-")
    rows = pd.read_csv(finished.folder.table("pruning"))
    return rows.set_index(["strategy", "percent", "recovery", "node"]).loc[
        strategy, int(percent), recovery, 0
    ]


def exported(finished, name, cell, *flags):
    out = finished.folder.path / "cell.compact"
    command("export", finished.folder.path, "--cell", cell, "--out", out, "--force", *flags)
    return load_model(out, MODELS[name])


def scores(model):
    digits = Dataset(prepare_data(DataConfig()), DataConfig(), 1, 0, torch.device("cpu"))
    inputs, labels = next(digits.evaluation("test", 1000))
    with torch.no_grad():
        outputs = model(inputs.clone(memory_format=torch.contiguous_format))
    accuracy = float((outputs.argmax(1) == labels).double().mean())
    return pytest.approx((accuracy, float(torch.nn.functional.cross_entropy(outputs, labels))), rel=1e-5)


def share_of_zeros(model):
    return float(torch.cat([matrix.flatten() == 0 for matrix in model.matrices()]).double().mean())


@pytest.fixture
def prune(tmp_path):
    """Runs `gossiplab prune` on an untrained model. Returns that, the pruned model, and what was printed."""

    def prune(name, strategy, percent, recovery="none"):
        torch.manual_seed(0)
        model, weights, out = MODELS[name]((1, 8, 8), 10), tmp_path / "model.pt", tmp_path / "out.compact"
        torch.save(model.state_dict(), weights)
        config = tmp_path / "config.yaml"
        config.write_text(f"model: {FILE}:{name}\npruning: {{finetune: {{steps: 4, stages: 2, lr: 0.01}}}}")
        cell = "--strategy", strategy, "--percent", percent, "--recovery", recovery
        printed = command("prune", weights, "--config", config, *cell, "--out", out, "--force")
        return model.eval(), load_model(out, MODELS[name]), printed

    return prune


@pytest.mark.parametrize("name", ["Reparametrized", "Assorted"])
def test_every_kind_of_weight_matrix_is_pruned_and_its_file_scores_what_was_reported(run, name):
    cells = "gup-80-none", "gup-80-finetune", "random-80-finetune", "lsp-50-finetune"
    finished = run(study(name, *cells, finetune={"steps": 4, "stages": 2}))
    for cell in cells:
        row, model = row_of(finished, cell), exported(finished, name, cell)
        assert (row.accuracy, row.test_loss) == scores(model)
        assert row.sparsity == pytest.approx(share_of_zeros(model))
        if cell.startswith("gup"):
            assert row.sparsity == pytest.approx(0.8, abs=1e-3)
        else:
            assert row.sparsity > int(cell.split("-")[1]) / 100 - 0.08
    if name == "Assorted":
        convolutions = 64 * 27 + 64 * 24 + 64 * 72
        encoder = 8 * (4 * 16 * 16 + 2 * 16 * 32) + 2 * 8 * 8 * 16
        recurrence = 8 * (4 * 12 * (16 + 12) + 3 * 12 * (12 + 12))
        assert row.macs == convolutions + encoder + recurrence + 2 * 144 + 120


@pytest.mark.parametrize(("strategy", "percent"), [("gup", 80), ("lsp", 50)])
def test_the_effective_weights_that_are_kept_keep_their_values(prune, strategy, percent):
    before, after, _ = prune("Reparametrized", strategy, percent)
    before(torch.zeros(1, 64))
    for old, new in zip(before.matrices()[:-1], after.matrices(), strict=False):
        assert (new == 0).any()
        torch.testing.assert_close(new, old * (new != 0))


def test_cells_of_a_model_with_closures_and_hooks_score_what_was_reported(run):
    cells = "gup-60-none", "lup-60-recalibrate", "slim-50-none", "slim-50-finetune", "lsp-50-finetune"
    finished = run(study("Entangled", *cells, int8=True, finetune={"steps": 4, "distill": 0.5}))
    for cell in "none-0-none", *cells:
        row, model = row_of(finished, cell), exported(finished, "Entangled", cell)
        assert (row.accuracy, row.test_loss) == scores(model)
        assert not model.norm.running_mean.any()
        assert row.int8_accuracy == pytest.approx(
            scores(exported(finished, "Entangled", cell, "--int8")).expected[0]
        )

    if find_spec("onnxscript"):
        printed = command("export", finished.folder.path, "--cell", "slim-50-finetune")
        assert (
            f"{row_of(finished, 'slim-50-finetune').accuracy:.2%}" in printed
            and "onnxruntime agrees" in printed
        )

    # No mask fits an orthogonal matrix, so its 384 entries stay, and the share says so.
    assert row_of(finished, "gup-60-none").sparsity == pytest.approx(0.6 * 3648 / (3648 + 384), abs=1e-3)
    assert any("gup-60-none" in note and note.endswith("left alone: turn.weight") for note in finished.notes)
    tables = {table.name: table.cells for table in Report([finished.folder.path]).tables}
    left_alone = tables["pruning-left-alone"].set_index("Cells")["Left alone"]
    assert left_alone["gup-60-none, lup-60-recalibrate"] == "turn.weight"


def test_a_cell_where_nothing_went_is_not_shown_with_the_percentage_that_was_asked_for(run):
    finished = run(study("softmax", "lsp-80", "slim-80") | {"data": {"validation": 0.1}})
    share = row_of(finished, "none-0-none").sparsity
    assert (
        row_of(finished, "lsp-80-none").sparsity == row_of(finished, "slim-80-none").sparsity == share < 0.1
    )
    assert sum(note.endswith("left alone: weight") for note in finished.notes) == 2

    report = Report([finished.folder.path])
    tables = {table.name: table.cells for table in report.tables}
    assert set(tables["pruning-cells"]["Weights gone (%)"]) == {f"{100 * share:.1f}"}
    assert "80%" not in tables["pruning-files"].columns
    figures = [figure for figure in report.figures() if figure.name.startswith("pruning-")]
    points = [point for figure in figures for point in figure.spec["data"]["values"]]
    shown = {f"{point['percent']:g}%" if "percent" in point else point["x"] for point in points}
    assert shown == {f"{share:.0%}"}


@pytest.mark.parametrize(
    ("name", "left_alone"),
    [
        ("group_norm", None),
        ("instance_norm", None),
        ("grouped", None),
        ("Auxiliary", None),
        ("regnet", "0.weight"),
        ("shufflenet", "0.weight"),
        ("Transformer", "embed.weight, head.weight, encoder.self_attn.in_proj_weight"),
        ("Recurrent", "gru.weight_hh_l0, gru.weight_hh_l0_reverse, head.weight"),
    ],
)
def test_slim_removes_what_it_can_and_names_the_rest(prune, name, left_alone):
    before, after, printed = prune(name, "slim", 60, "finetune")
    sizes = [sum(parameter.numel() for parameter in model.parameters()) for model in (before, after)]
    assert sizes[1] < 0.8 * sizes[0]
    assert f"test accuracy {scores(after).expected[0]:.2%}" in printed.partition("out.compact")[2]
    assert f"left alone: {left_alone}" in printed if left_alone else "left alone" not in printed


@pytest.mark.parametrize(
    ("name", "layer"), [("only_recurrent", "`gru` .GRU"), ("FixedWidth", "`conv`.*width")]
)
def test_a_model_that_slim_can_take_nothing_from_is_refused_before_the_training(run, name, layer):
    with pytest.raises(InputError, match=layer):
        run(study(name, "slim-50"), "train.lr=1e30")  # the training would diverge


def test_a_recovery_that_would_fail_does_so_before_the_training(run, tmp_path):
    with pytest.raises(RunError, match="inplace operation"):
        run(study("BreaksInBackward", "slim-50-finetune"))
    assert not list(tmp_path.glob("*/models/*"))
