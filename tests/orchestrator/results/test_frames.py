import shutil

import numpy as np
import pytest

from gossiplab.results import load
from gossiplab_node.errors import InputError

from .conftest import write_index


def test_every_table_carries_the_keys_that_tell_runs_apart(make_run):
    results = load(make_run("a", nodes=3), make_run("b", nodes=5), make_run("c", nodes=5, seed=1))
    assert results.runs[["group", "nodes", "seed"]].to_numpy().tolist() == [
        ["sparq, nodes=3", 3, 0],
        ["sparq, nodes=5", 5, 0],
        ["sparq, nodes=5", 5, 1],
    ]
    for table in (results.metrics, results.classes):
        assert table.groupby(["nodes", "seed"]).node.nunique().tolist() == [3, 5, 5]
    assert results.links.groupby("folder").bytes_sent.sum().tolist() == results.runs.bytes_sent.tolist()
    assert results.average.query("step == 30").accuracy.tolist() == results.runs.accuracy_of_average.tolist()
    with pytest.raises(InputError, match="3 runs"):
        _ = results.summary


def test_a_target_is_reached_only_when_accuracy_stays(make_run):
    results = load(make_run("a", (0.5, 0.89, 0.87, 0.88, 0.9)), make_run("b", (0.9, 0.9, 0.87), seed=1))
    costs = ["steps", "bytes", "seconds", "first_steps", "first_bytes", "first_seconds"]
    found = results.to_target("88%")
    np.testing.assert_array_equal(found[costs], [[40, 1600, 8, 20, 800, 4], [*[np.nan] * 3, 10, 400, 2]])
    assert found.reached.tolist() == [True, False]
    assert results.to_target(0.88, of="average").steps.tolist() == [20, 10]


@pytest.mark.parametrize("arguments", [(88,), ("high",), (-0.1,), (float("nan"),), (0.5, "mean")])
def test_a_wrong_target_is_refused(make_run, arguments):
    with pytest.raises(InputError):
        load(make_run("a")).to_target(*arguments)


def test_an_unfinished_run_is_listed_and_in_no_table(make_run):
    results = load(make_run("a"), make_run("b", seed=1, status="failed", summary={"error": "diverged"}))
    assert results.runs.status.tolist() == ["finished", "failed"]
    assert set(results.metrics.seed) == {0}
    assert results.to_target(0.5).reached.tolist() == [True, False]
    assert set(results.table("metrics", unfinished=True).seed) == {0, 1}


def test_a_table_that_no_run_has_is_empty(make_run):
    results = load(make_run("a", average=False))
    assert results.average.empty
    assert not results.to_target(0.5, of="average").reached.any()


def test_a_folder_can_move_and_outlive_the_files_it_names(make_run, tmp_path):
    (plugin := tmp_path / "mine.py").write_text("def build(input_shape, classes): ...")
    path = make_run("a", model=f"{plugin}:build")
    plugin.unlink()
    results = load(shutil.move(path, tmp_path / "é b"), make_run("c"))
    assert results.runs.group[0] == "sparq, mine.py:build"
    assert len(results.metrics) == 24


def test_a_sweep_lists_its_own_points_whatever_became_of_them(make_run, tmp_path):
    for name in ("done", "damaged", "dropped"):
        make_run(f"s/{name}", seed=int(name == "damaged"))
    (tmp_path / "s/damaged/summary.json").write_text("{")
    points = {
        name: {"label": "Ours", "seed": seed} for seed, name in enumerate(("done", "damaged", "waiting"))
    }
    runs = load(write_index(tmp_path / "s", points), tmp_path / "s/done").runs
    assert runs.status.tolist() == ["finished", "damaged", "not started"]
    assert runs.group.tolist() == ["Ours"] * 3


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("summary.json", '{"format": 2}', "format 2"),
        ("sweep.json", '{"format": 2}', "format 2"),
        ("sweep.json", "[]", "sweep.json is damaged"),
        ("config.yaml", "", "config.yaml is damaged"),
        ("metrics.csv", "step\n1\n", "metrics.csv is damaged"),
        ("metrics.csv", "step,loss,accuracy,bytes_sent,seconds\n30,1,1,1,1\n", "incomplete"),
    ],
)
def test_a_bad_file_is_named(make_run, file, content, cause):
    (path := make_run("a")).joinpath(file).write_text(content)
    with pytest.raises(InputError, match=cause):
        load(path).to_target(0.5)


def test_a_folder_of_runs_gets_a_hint(make_run):
    with pytest.raises(InputError, match=r"runs/\*"):
        load(make_run("runs/a").parent)
