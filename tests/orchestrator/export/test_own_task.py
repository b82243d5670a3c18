"""A task whose objective should fall, from its training to its report and the export of its best cell."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import gossiplab
from gossiplab.report.document import Report
from gossiplab.results.cells import by_cell
from gossiplab.runs.display import summary_lines
from gossiplab_node.errors import InputError
from gossiplab_node.pruning import load_model

from .test_requests import command

TASK = f"{Path(__file__).parents[3]}/examples/my_task.py:Reconstruction"


@pytest.fixture
def config(tmp_path):
    """The points lie near a plane, and bring their own validation part."""
    random = np.random.default_rng(0)
    plane, arrays = random.normal(size=(2, 12)), {}
    for part, size in {"train": 400, "val": 100, "test": 100}.items():
        arrays[f"x_{part}"] = (random.normal(size=(size, 2)) @ plane).astype(np.float32)
        arrays[f"y_{part}"] = np.arange(size) % 2
    np.savez(tmp_path / "points.npz", **arrays)
    train = {"steps": 100, "eval_every": 10, "lr": 0.1, "device": "cpu"}
    return {
        "nodes": 2,
        "task": TASK,
        "data": str(tmp_path / "points.npz"),
        "algorithm": "dpsgd",
        "train": train,
    }


def test_a_run_is_told_and_pruned_by_its_objective(config, tmp_path, capsys):
    pruning = {"strategies": ["gup"], "percents": [50, 90], "int8": True}
    results = gossiplab.run(config | {"pruning": pruning}, runtime="local", workers=1, out=tmp_path / "run")
    cells = by_cell(results.pruning.iloc[:, 3:]).groupby(level=0, sort=False).mean()
    assert cells.val_test_rmse.is_monotonic_increasing
    printed = capsys.readouterr().out
    assert re.search(
        f"own models +test_rmse {results.summary['test_rmse_mean']:.4g} ±", summary_lines(results.summary)
    )
    assert f"gup-90-none: test_rmse {cells.test_rmse['gup-90-none']:.4g}, 90% of" in printed

    limit = f"file_size={cells.file_bytes['gup-50-none'] + 1:.0f}B"
    printed = command("export", tmp_path / "run", "--within", limit, "--out", tmp_path / "best.compact")
    measured = results.pruning.query("node == 0 and percent == 50").test_rmse.item()
    assert "gup-50-none" in printed and f"test rmse {measured:.4g}," in printed
    with pytest.raises(InputError, match=r"a model of your own, my_task\.py:Reconstruction"):
        load_model(tmp_path / "best.compact")
    layers = nn.Flatten(), nn.Linear(12, 16), nn.Tanh(), nn.Linear(16, 12)
    model = load_model(tmp_path / "best.compact", lambda *_: nn.Sequential(*layers))
    points = torch.from_numpy(np.load(config["data"])["x_test"])
    assert (model(points) - points).square().mean().sqrt().item() == pytest.approx(measured)

    tables = {table.name: table.cells for table in Report([tmp_path / "run"]).tables}
    assert tables["pruning-choice"].set_index("Budget").Cell["any"] == "none-0-none"
    shown = tables["pruning-cells"]["Test as int8 (rmse)"].str.partition(" ")[0].astype(float)
    assert shown.tolist() == pytest.approx(cells.int8_test_rmse.tolist(), rel=1e-3)


def test_a_sweep_is_compared_by_its_objective(config, tmp_path):
    swept = {"train.lr": [0.1, 0.002]}
    results = gossiplab.sweep(config, swept, runtime="local", workers=1, out=tmp_path / "sweep", quiet=True)
    assert (tmp_path / "sweep/report.html").exists()
    curves = results.metrics.groupby(["folder", "step"], sort=False).test_rmse.mean()
    fast, slow = (curves[folder] for folder in results.runs.folder)
    target = (fast[40] + fast[50]) / 2
    assert fast.is_monotonic_decreasing and slow.min() > target

    found = results.to_target(target)
    assert (found.reached.tolist(), found.steps[0]) == ([True, False], 50)
    table = Report([tmp_path / "sweep"]).tables[0].cells
    assert table["Nodes' own rmse"].astype(float).tolist() == pytest.approx([fast[100], slow[100]], rel=1e-3)
    [(heading, costs)] = table.filter(like="Bytes to").items()
    assert fast[100] < float(heading.removeprefix("Bytes to ")) < 1.02 * fast[100]
    assert costs.tolist() == [table["Sent in all"][0], "never"]
