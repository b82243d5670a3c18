"""Run and sweep folders that were moved, damaged, left half made, or written by version 0.1.0."""

import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import gossiplab
from gossiplab.cli.app import app

TINY = {"nodes": 2, "model": "softmax", "algorithm": "dpsgd", "train": {"steps": 2, "device": "cpu"}}
LOCAL = {"runtime": "local", "quiet": True}
CELL = ["pruning.strategies=gup", "pruning.percents=50", "pruning.recovery=none"]

OWN = """
from pathlib import Path
import numpy as np
from torch import nn

HERE = Path(__file__).parent

def load():
    return dict(np.load(HERE / "points.npz"))

def build(input_shape, classes):
    width = int((HERE / "width.txt").read_text())
    return nn.Sequential(nn.Flatten(), nn.Linear(np.prod(input_shape), width), nn.Linear(width, classes))
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture
def released(tmp_path):
    """A project of version 0.1.0, which has moved since."""
    return Path(
        shutil.copytree(Path(__file__).parents[1] / "samples" / "project-0.1.0", tmp_path / "project")
    )


def test_a_project_that_moved_with_its_runs_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "prepared"))
    (project := tmp_path / "thesis").mkdir()
    x, y = np.random.default_rng(1).normal(size=(20, 4)), np.arange(20) % 2
    np.savez(project / "points.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    for number in range(20):
        (project / "images" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 10 * number).save(project / "images" / "ab"[number % 2] / f"{number}.png")
    (project / "my.py").write_text(OWN)
    (project / "width.txt").write_text("3")
    grid = {"data": ["points.npz", "images", "my.py:load"]}
    (project / "s.yaml").write_text(json.dumps(TINY | {"model": "my.py:build", "sweep": {"grid": grid}}))
    before = gossiplab.sweep(project / "s.yaml", out=project / "runs/s", **LOCAL).runs.folder

    moved = Path(shutil.move(project, tmp_path / "elsewhere" / "paper"))
    shutil.rmtree(tmp_path / "prepared")  # as on another machine
    folders = [moved / Path(folder).relative_to(project) for folder in before]
    for folder in folders:
        command("export", folder, "--out", folder / "model.compact")
        command("prune", folder / "models/node-1.safetensors", "seed=0", "--out", folder / "pruned.compact")
        assert (folder / "model.compact").exists() and (folder / "pruned.compact").exists()
    command("study", folders[2], *CELL)
    assert set(pd.read_csv(folders[2] / "pruning.csv").percent) == {0, 50}
    after = gossiplab.sweep(moved / "s.yaml", out=moved / "runs/s", **LOCAL).runs.folder
    assert list(map(Path, after)) == folders

    (moved / "my.py").unlink()
    (moved / "points.npz").unlink()
    assert "test accuracy" in command("export", folders[2], "--out", tmp_path / "last.compact")


def test_a_sweep_of_the_first_release_runs_again_what_a_fix_touches_and_only_that(released):
    out = released / "results" / "sweep"
    before = gossiplab.load(out).runs.set_index("label")
    after = gossiplab.sweep(released / "sweep.yaml", out=out, **LOCAL).runs.set_index("label")
    assert list(after.index[after.folder != before.folder]) == ["part of a round", "own model"]
    assert (before.steps["part of a round"], after.steps["part of a round"]) == (15, 16)
    assert all((out / name / "models").is_dir() for name in before.folder)
    assert "4 runs: 4 finished" in command("sweep", released / "sweep.yaml", "--out", out, "--dry-run")

    groups = gossiplab.load(
        out / before.folder["part of a round"], out / after.folder["part of a round"]
    ).runs.group
    assert groups.nunique() == 2


def test_a_run_of_the_first_release_resumes_with_its_own_length_and_is_marked(released):
    folder = released / "results" / "interrupted"
    (released / "figures" / "curve.py").write_text("POINTS = 11\n")
    with pytest.raises(gossiplab.InputError, match="has changed"):
        command("resume", folder)
    (released / "figures" / "curve.py").write_text("POINTS = 10\n")

    command("resume", folder)
    assert "going on from the checkpoint at step 20" in (folder / "logs" / "worker-0.log").read_text()
    assert summary(folder)["steps"] == 25  # 5 epochs, which now come to 24
    assert summary(folder)["revisions"]["own_model"].startswith("0+")
    (released / "my.py").unlink()
    assert "test accuracy" in command("export", folder, "--out", released / "model.compact")


def test_a_sweep_into_an_empty_folder_is_its_owners_alone(tmp_path):
    tmp_path.chmod(0o755)
    gossiplab.sweep(TINY, out=tmp_path, **LOCAL)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


@pytest.mark.parametrize("full_at", ["my.py", "config.yaml", "summary.json"])
def test_a_run_goes_on_after_the_disk_filled_as_it_began(tmp_path, monkeypatch, full_at):
    (tmp_path / "my.py").write_text("from torch.nn.functional import cross_entropy as loss")
    own, out = {"train.loss": f"{tmp_path}/my.py:loss"}, tmp_path / "run"

    def replace(draft, target, replace=Path.replace):
        if target.name == full_at:
            raise OSError(28, "No space left on device")
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", replace)
        gossiplab.run(TINY, own, out=out, **LOCAL)
    assert gossiplab.run(TINY, own, out=out, **LOCAL).summary["status"] == "finished"


@pytest.mark.parametrize("files", [["config.yaml"], [".lock", "code/mine.py"]])
def test_a_folder_with_the_users_own_files_is_still_refused(tmp_path, files):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    with pytest.raises(gossiplab.InputError, match="not an empty folder"):
        gossiplab.run(TINY, out=tmp_path, **LOCAL)


def test_a_damaged_point_runs_again_and_nothing_is_deleted(tmp_path):
    seeds = {"seed": [0, 1, 2, 3]}
    before = gossiplab.sweep(TINY, seeds, out=tmp_path, **LOCAL).runs
    for folder, file, text in zip(
        before.folder[:3], ["summary.json", "summary.json", "config.yaml"], ["", "[]", "{"], strict=True
    ):
        (tmp_path / folder / file).write_text(text)

    with pytest.raises(gossiplab.RunError, match="1 of 4 runs failed"):
        command("resume", tmp_path)
    assert list(pd.read_csv(tmp_path / "results.csv").status) == [
        "finished",
        "finished",
        "damaged",
        "finished",
    ]
    assert (tmp_path / "report.html").exists()

    (tmp_path / before.folder[3] / "summary.json").write_text("")
    after = gossiplab.sweep(TINY, seeds, out=tmp_path, **LOCAL).runs
    assert list(after.accuracy_mean) == list(before.accuracy_mean)
    assert not set(after.folder) & set(before.folder)
    assert all((tmp_path / folder / "models").is_dir() for folder in before.folder)
