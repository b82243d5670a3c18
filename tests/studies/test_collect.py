import importlib
import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import gossiplab

ROOT = Path(__file__).parents[2]

MODEL = """
from torch import nn

def build(input_shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, classes))

def broken(outputs, labels):
    return 1 / 0
"""
SWEEP = """
nodes: 2
model: my.py:build
train: {steps: 10, eval_every: 5, lr: 1e-1}
sweep:
  grid: {seed: [0, 1]}
  cases:
    - {label: Dense, algorithm: dpsgd}
    - {label: Too fast, algorithm: local, train.lr: 1e38, seed: 0}
"""
PRUNING = """
nodes: 2
model: softmax
algorithm: dpsgd
train: {steps: 10, eval_every: 5}
pruning: {cells: [gup-50]}
sweep: {grid: {seed: [0, 1]}}
"""


@pytest.fixture
def collect(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("studies.collect")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "README.md").touch()
    return tmp_path / "study" / "sweep.yaml"


def test_a_study_goes_on_after_its_machine_is_lost(collect, file, tmp_path):
    file.write_text(SWEEP)
    file.with_name("my.py").write_text(MODEL)
    sweep, out = collect.Sweep(file), tmp_path / "runs"
    stops_at_the_second_run = mock.Mock(wraps=gossiplab.sweep, side_effect=[mock.DEFAULT, KeyboardInterrupt])
    with mock.patch("gossiplab.sweep", stops_at_the_second_run), pytest.raises(KeyboardInterrupt):
        collect.run_missing(file, out, times=False, runtime="local", workers=1)
    first = gossiplab.load(*out.glob("*/*"))
    accuracy = first.summary["accuracy_mean"]
    steps = first.metrics.groupby("step")
    stored = (sweep.results / "runs.csv").read_text().splitlines()[1]
    shutil.rmtree(out)

    collect.run_missing(file, out, times=False, runtime="local", workers=1)
    assert len(list(out.glob("*/*"))) == 2
    runs, curves = sweep.read("runs"), sweep.read("curves").query("seed == 0")
    assert runs[["label", "seed", "status"]].to_numpy().tolist() == [
        ["Dense", 0, "finished"],
        ["Dense", 1, "finished"],
        ["Too fast", 0, "diverged"],
    ]
    assert runs["accuracy_mean"][0] == pytest.approx(accuracy)
    assert runs["gossiplab"][0] == first.summary["gossiplab"]
    assert runs["hardware.cpu"][0] == first.summary["hardware"]["cpu"]
    assert list(curves["bytes_sent"]) == list(steps["bytes_sent"].sum())
    assert list(curves["accuracy"]) == pytest.approx(list(steps["accuracy"].mean()))
    text = "".join(path.read_text() for path in sweep.results.iterdir())
    assert stored in text
    assert str(tmp_path) not in text
    assert "seconds" not in text

    file.write_text(SWEEP.replace("Dense", "D-PSGD").replace("1e38", "1e37"))
    assert [point.keys["label"] for point in collect.Sweep(file).missing()] == ["Too fast"]

    file.write_text(SWEEP.replace("algorithm: local, train.lr: 1e38", "train.metrics: [my.py:broken]"))
    with pytest.raises(collect.StudyError, match="1 of the runs failed and are not stored"):
        collect.run_missing(file, out, times=False, runtime="local", workers=1)
    assert len(collect.Sweep(file).missing()) == 1


def test_a_finished_run_is_added_to_the_point_that_has_its_experiment(collect, file, tmp_path):
    file.write_text(PRUNING)
    run = gossiplab.run(file, ["seed=1"], runtime="local", workers=1, out=tmp_path / "run", quiet=True)
    collect.add_finished(file, tmp_path / "run", times=True)
    sweep = collect.Sweep(file)
    assert [point.keys for point in sweep.missing()] == [{"seed": 0}]
    assert sweep.read("runs")["train_seconds"].item() == pytest.approx(run.summary["train_seconds"])
    columns = ["seed", "node", "strategy", "percent", "accuracy", "latency_ms"]
    pd.testing.assert_frame_equal(sweep.read("pruning")[columns], run.pruning[columns])

    with pytest.raises(collect.StudyError, match="has no finished run of a point that"):
        collect.add_finished(file, tmp_path / "run", times=True)


def test_a_grid_that_is_not_made_of_lists_is_refused(collect, file):
    file.write_text("sweep: {grid: {train: {steps: [10, 20]}}}")
    with pytest.raises(collect.StudyError, match=r"sweep\.yaml: `train` in a study's grid must be a list"):
        collect.Sweep(file)
