import runpy
import shutil
from pathlib import Path

import pytest

import gossiplab

EXAMPLES = Path(__file__).parents[2] / "examples"
QUIETLY = {"runtime": "local", "quiet": True}


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "mes exemples é")


def test_each_kind_of_plug_in_learns(examples, tmp_path):
    overrides = {"seed": 0, "topology": "ring", "train.eval_every": 0}
    runs = gossiplab.sweep(examples / "own.yaml", overrides, out=tmp_path / "out", **QUIETLY).runs
    assert len(runs) == 3
    assert (runs.test_worst_recall > 0.9).all()
    assert (runs.test_worst_recall < runs.accuracy_mean).any()
    dense, _, bytewise = runs.payload_bytes
    assert dense / bytewise == pytest.approx(4, rel=0.02)


def test_exact_diffusion_is_short_and_agrees_where_dpsgd_cannot(examples, tmp_path):
    assert len((examples / "my_algorithm.py").read_text().splitlines()) < 40
    config = {
        "nodes": 4,
        "model": "softmax",
        "data": {"partition": "sorted"},
        "train": {"steps": 150, "lr": 0.1, "batch_size": 400, "weight_decay": 0.5, "eval_every": 0},
        "sweep": {"grid": {"algorithm": [f"{examples}/my_algorithm.py:ExactDiffusion", "dpsgd"]}},
    }
    metrics = gossiplab.sweep(config, out=tmp_path / "out", **QUIETLY).metrics
    exact, plain = metrics.groupby("folder", sort=False).disagreement.max()
    assert exact < plain / 1000


def test_a_folder_of_images(examples, tmp_path):
    runpy.run_path(str(examples / "draw_images.py"))
    assert (
        gossiplab.run(examples / "images.yaml", out=tmp_path / "out", **QUIETLY).summary["accuracy_mean"]
        > 0.9
    )
