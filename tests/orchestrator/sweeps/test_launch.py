import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gossiplab
from gossiplab.cli.app import app
from gossiplab.report import write_report
from gossiplab.runs.folder import locked
from gossiplab.runs.session import Session
from gossiplab.runtimes.runtime import Machine, Runtime
from gossiplab.sweeps.packing import Memory
from gossiplab_node.errors import OutOfMemoryError

TINY = {"nodes": 3, "model": "softmax", "algorithm": "dpsgd", "train": {"steps": 4, "device": "cpu"}}
MODEL = """
from pathlib import Path
from torch import nn
import sizes

def build(input_shape, classes, needs="sizes.py"):
    Path(__file__).with_name(needs).read_text()
    return nn.Sequential(nn.Flatten(), nn.Linear(64, sizes.WIDTH), nn.Linear(sizes.WIDTH, classes))
"""


@pytest.fixture
def started(monkeypatch):
    """The experiment of each run that was started since the list was last emptied."""
    experiments, run = [], Session.run

    def noted(session, experiment, *rest):
        experiments.append(experiment)
        run(session, experiment, *rest)

    monkeypatch.setattr(Session, "run", noted)
    return experiments


@pytest.fixture
def model(tmp_path):
    (tmp_path / "my.py").write_text(MODEL)
    (tmp_path / "sizes.py").write_text("WIDTH = 4")
    return f"{tmp_path}/my.py:build"


def sweep(out, overrides):
    gossiplab.sweep(TINY, overrides, runtime="local", out=out, quiet=True)
    return pd.read_csv(out / "results.csv")


def test_after_an_edit_only_new_points_run_and_nothing_is_deleted(tmp_path, started):
    first = sweep(tmp_path / "a", {"seed": [0, 1]})
    assert list(first.columns[:3]) == ["seed", "folder", "status"]
    assert first.loss[0] != first.loss[1]
    for folder in (".", *first.folder):
        assert (tmp_path / "a" / folder / "report.html").stat().st_size

    started.clear()
    moved = shutil.move(tmp_path / "a", tmp_path / "moved é")
    second = sweep(moved, {"sweep.cases": [{"label": "=1+1", "seed": 1}, {"label": "new", "seed": 2}]})
    assert [experiment.seed for experiment in started] == [2]
    assert list(second.label) == ["'=1+1", "new"]
    assert second.folder[0] == first.folder[1]
    assert (moved / first.folder[0] / "models").is_dir()
    assert json.loads((moved / "sweep.json").read_text())["points"] == [
        {"folder": second.folder[0], "keys": {"label": "=1+1", "seed": 1}},
        {"folder": second.folder[1], "keys": {"label": "new", "seed": 2}},
    ]

    started.clear()
    assert sweep(moved, {"seed": [0, 1]}).equals(first)
    assert not started


def test_an_edit_to_the_pruning_study_measures_its_cells_and_trains_nothing(tmp_path):
    def percents(*values):
        cases = [
            {"label": str(value), "pruning": {"strategies": "gup", "percents": value}} for value in values
        ]
        folders = [tmp_path / folder for folder in sweep(tmp_path, {"sweep.cases": cases}).folder]
        assert [pd.read_csv(folder / "pruning.csv").percent.max() for folder in folders] == list(values)
        return folders

    model = tmp_path / sweep(tmp_path, {}).folder[0] / "models" / "node-0.safetensors"
    written = model.stat().st_mtime_ns
    assert percents(20) == [model.parents[1]]
    assert percents(50, 20)[1] == model.parents[1]
    assert model.stat().st_mtime_ns == written


def test_a_failed_run_stops_no_other_and_is_tried_again(tmp_path, model, started):
    out, grid = tmp_path / "out", {"model.options.needs": ["missing", "sizes.py"]}
    overrides = {"model": model, "sweep.grid": grid}
    with pytest.raises(gossiplab.RunError, match="1 of 2 runs failed"):
        sweep(out, overrides)
    table = pd.read_csv(out / "results.csv")
    assert list(table.status) == ["failed", "finished"]
    assert "missing" in table.error[0]

    started.clear()
    (tmp_path / "missing").touch()
    assert list(sweep(out, overrides).status) == ["finished"] * 2
    assert len(started) == 1


def test_an_edit_to_a_module_that_the_model_imports_runs_it_again(tmp_path, model):
    before = sweep(tmp_path / "out", {"model": model})
    (tmp_path / "sizes.py").write_text("WIDTH = 16")
    assert sweep(tmp_path / "out", {"model": model}).parameters[0] > before.parameters[0]


def test_seeds_from_before_and_after_a_move_are_one_group(tmp_path, model, started):
    sweep(tmp_path / "out", {"model": model, "seed": [0]})
    (moved := tmp_path / "moved").mkdir()
    for file in ("my.py", "sizes.py"):
        shutil.move(tmp_path / file, moved)
    sweep(tmp_path / "out", {"model": f"{moved}/my.py:build", "seed": [0, 1], "checkpoint.every": 2})
    assert [experiment.seed for experiment in started] == [0, 1]
    assert len(gossiplab.load(tmp_path / "out").groups) == 1


def test_an_interrupted_sweep_tells_what_has_not_started_and_keeps_no_stale_report(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runtime, "capacity", interrupt)
        sweep(tmp_path, {})
    table = pd.read_csv(tmp_path / "results.csv")
    assert list(table.status) == list(gossiplab.load(tmp_path).runs.status) == ["not started"]

    page = tmp_path / table.folder[0] / "report.html"
    write_report([page.parent], page)
    assert "Not finished" in page.read_text()
    sweep(tmp_path, {})
    assert "Not finished" not in page.read_text()


def test_an_edit_while_the_sweep_goes_reaches_none_of_its_runs(tmp_path, model, monkeypatch):
    def run_and_edit(*arguments, run=Session.run):
        run(*arguments)
        (tmp_path / "sizes.py").write_text("WIDTH = 16")

    monkeypatch.setattr(Session, "run", run_and_edit)
    runs = gossiplab.sweep(
        TINY, {"model": model, "seed": [0, 1]}, runtime="local", jobs=1, out=tmp_path / "out"
    ).runs
    assert list(runs.parameters) == [64 * 4 + 4 + 4 * 10 + 10] * 2


def test_timed_runs_go_first_and_alone_and_one_out_of_memory_gets_a_turn_alone(tmp_path, monkeypatch):
    events = []

    def run(session, experiment, *rest, run=Session.run):
        events.append(f"+{experiment.seed}")
        try:
            if experiment.seed == 1 and events.count("+1") == 1:
                raise OutOfMemoryError("worker 0 was killed")
            run(session, experiment, *rest)
        finally:
            events.append(f"-{experiment.seed}")

    monkeypatch.setattr(Session, "run", run)
    monkeypatch.setattr(Runtime, "capacity", lambda _: Machine(2))
    monkeypatch.setattr(Memory, "has_room", lambda *_: True)
    cases = [{"seed": 0}, {"seed": 1}, {"seed": 2, "link.delay": "1ms"}]
    assert list(sweep(tmp_path, {"sweep.cases": cases}).status) == ["finished"] * 3
    assert events[:2] == ["+2", "-2"]
    assert events[-3:] == ["-0", "+1", "-1"]


def test_every_split_is_checked_before_anything_is_written(tmp_path):
    with pytest.raises(gossiplab.InputError, match=r"(?s)2000 nodes cannot share.*nodes=2000"):
        sweep(tmp_path / "out", {"nodes": [3, 2000]})
    assert not (tmp_path / "out").exists()


def test_augmenting_what_is_no_image_is_refused_before_the_first_run(tmp_path):
    inputs, labels = np.eye(6), np.arange(6) % 2
    np.savez(tmp_path / "table.npz", x_train=inputs, y_train=labels, x_test=inputs, y_test=labels)
    with pytest.raises(gossiplab.InputError, match="augment` needs images"):
        sweep(tmp_path / "out", {"data": tmp_path / "table.npz", "data.augment": [False, True]})
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_something_else_or_is_being_written_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(gossiplab.InputError, match="another gossiplab command"):
        sweep(tmp_path, {})
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(gossiplab.InputError, match="neither a sweep folder nor empty"):
        sweep(tmp_path, {})
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_dry_run_lists_the_points_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = CliRunner().invoke(app, ["sweep", "quickstart", "seed=[0, 1]", "--dry-run"]).output
    assert output.splitlines()[-3:] == [
        "not started seed=0",
        "not started seed=1",
        f"2 runs: 2 not started, in {tmp_path / 'runs' / 'quickstart'}",
    ]
    assert not any(tmp_path.iterdir())
