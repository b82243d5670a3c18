"""`gossiplab export`, `prune` and `study`."""

import os
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch
from typer.testing import CliRunner

from gossiplab.cli.app import app
from gossiplab.datasets import prepare_data
from gossiplab.results.cells import by_cell
from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import InputError
from gossiplab_node.pruning import load_model
from gossiplab_node.tasks.dataset import Dataset


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def recorded(folder, cell, node=0):
    return by_cell(pd.read_csv(folder / "pruning.csv")).loc[cell].iloc[node]


def accuracy(model):
    digits = Dataset(prepare_data(DataConfig()), DataConfig(), 1, 0, torch.device("cpu"))
    inputs, labels = next(digits.evaluation("test", 1000))
    return pytest.approx(float((model(inputs).argmax(1) == labels).double().mean()))


@pytest.mark.parametrize(
    ("cell", "node"),
    [("none-0-none", 1), ("random-40-none", 1), ("lsp-20-recalibrate", 1), ("slim-50-finetune", 0)],
)
def test_an_exported_file_is_the_one_that_was_measured(folder, cell, node):
    row = recorded(folder, cell, node)
    for name, prefix, flags in ("lossless.compact", "", []), ("small.compact", "int8_", ["--int8"]):
        command("export", folder, "--cell", cell, "--node", node, "--out", name, *flags)
        assert Path(name).stat().st_size == row[f"{prefix}file_bytes"]
        assert accuracy(load_model(name)) == row[f"{prefix}accuracy"]


def test_the_best_cell_within_a_limit_runs_in_onnxruntime(folder):
    pytest.importorskip("onnxscript")
    assert "onnxruntime agrees" in command("export", folder, "--within", "memory=250kB")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    import onnxruntime

    path = folder / "exports/node-0-slim-50-finetune.onnx"
    session = onnxruntime.InferenceSession(path)
    scores = accuracy(lambda x: torch.from_numpy(session.run(None, {"inputs": x.contiguous().numpy()})[0]))
    assert scores == recorded(folder, "slim-50-finetune").accuracy
    assert b"site-packages" not in path.read_bytes()


def test_prune_takes_a_runs_model_or_any_state_dict(folder):
    model = folder / "models/node-1.safetensors"
    command("prune", model, "--strategy", "LSP", "--percent", "20%", "--recovery", "recalibrate")
    assert (
        accuracy(load_model("node-1-lsp-20-recalibrate.compact"))
        == recorded(folder, "lsp-20-recalibrate", 1).accuracy
    )

    torch.save(safetensors.torch.load_file(model), "mine.pt")
    Path("mine.yaml").write_text("model: {name: resnet20, options: {width: 8}}\ntrain: {momentum: 0.9}")
    cell = "--strategy", "slim", "--percent", 50, "--recovery", "finetune"
    command("prune", "mine.pt", "pruning.finetune.steps=40", "--config", "mine.yaml", *cell)
    slim = load_model("mine-slim-50-finetune.compact")
    assert accuracy(slim).expected > 0.8 and slim[-1].in_features == 16


def test_study_adds_a_cell_to_a_run(folder):
    output = command("study", folder, "pruning.strategies=lup")
    assert "lup-40-none: " in output and "none-0-none" not in output
    assert recorded(folder, "lup-40-none").sparsity == pytest.approx(0.4, abs=1e-3)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_bad_requests_name_their_cause_and_lose_nothing(folder):
    model, config = folder / "models/node-0.safetensors", ("--config", "quickstart")
    Path("kept.compact").write_text("mine")
    torch.save({"weight": Trap()}, "trap.pt")
    for arguments, cause in [
        (("export", folder, "--out", "kept.compact"), "add --force"),
        (("export", folder, "--out", "model.bin"), "must end in"),
        (("export", folder, "--out", "model.onnx", "--int8"), "is ONNX"),
        (("export", folder, "--node", 2, "--int8"), "no node 2"),
        (("export", folder, "--cell", "gup-80-finetune"), "gossiplab study"),
        (("export", folder, "--cell", "slim-50-finetune", "--node", 1), "save=all"),
        (("export", folder, "--within", "memory=1kB"), "no cell is within the budget"),
        (("export", folder, "--within", "speed=1"), "unknown key"),
        (("export", folder, "--within", "memory=1MB", "--cell", "gup-40"), "leave out --cell"),
        (("prune", model, "--percent", "0.8"), "80% or 0.8%"),
        (("prune", model, "--percent", "-5"), "cannot read"),
        (("prune", model, *config), "does not fit the model mlp"),
        (("prune", folder), "name a file in"),
        (("prune", "trap.pt"), "give --config"),
        (("prune", "trap.pt", *config), "not a state dict"),
        (("prune", "kept.compact", *config), "not a state dict"),
    ]:
        with pytest.raises(InputError, match=cause):
            command(*arguments)
    assert Path("kept.compact").read_text() == "mine" and not Path("unpickled").exists()
