"""A user's class can stand in each seam, and can do there what ours do."""

import math
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import gossiplab
from gossiplab_node.errors import InputError

OWN = Path(__file__).with_name("own_parts.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"nodes": 4, "algorithm": "dpsgd", "train": {"steps": 20, "eval_every": 10, "device": "cpu"}}


def weights(finished, node=0):
    return load_file(finished.folder.model(node))


def test_a_task_with_its_own_model_loss_and_objective(run):
    task = f"task={EXAMPLES}/my_task.py:Reconstruction"
    one, two = (run(SMALL, task, "train.steps=200", "data.validation=0.1", workers=n) for n in (1, 2))
    assert one.model_files() == two.model_files()
    summary, rows = one.summary, one.table("average")
    assert summary["objective"] == {"column": "test_rmse", "higher_is_better": False, "is_share": False}
    assert summary["test_rmse_of_average"] == rows[-1]["test_rmse"] < 0.8 * rows[0]["test_rmse"]
    assert summary["test_rmse_mean"] == pytest.approx(math.sqrt(summary["test_loss"]), rel=1e-3)
    assert summary["val_test_rmse"] == pytest.approx(summary["test_rmse_mean"], rel=0.2)
    assert not any("accuracy" in key for key in (*summary, *one.table("metrics")[0]))


@pytest.mark.parametrize(
    "override", [f"task={OWN}:SameTask", f"task={OWN}:NamedBatches", f"train.stepper={OWN}:Together"]
)
def test_a_class_that_does_the_same_gives_the_same_bits(run, override):
    assert run(SMALL, override, workers=2).model_files() == run(SMALL).model_files()


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        (f"task={OWN}:ForgetsItsObjective", "must give `loss` and the objective `f1`"),
        (f"task={OWN}:Frozen", "must be a subclass of gossiplab_node.tasks.Task"),
        (f"link.clock={OWN}:Frozen", "must be a subclass of gossiplab_node.training.Clock"),
        (f"algorithm={{name: '{OWN}:Decay', options: {{strenght: 1}}}}", "did you mean `strength`"),
        ("train.loss.options.smoothing=0.1", r"cannot be called with \(outputs, labels, smoothing=...\)"),
        ("train.optimizer={name: adam, options: {beta: 0.5}}", "unexpected keyword argument 'beta'"),
    ],
)
def test_what_does_not_fit_is_named(run, override, cause):
    with pytest.raises(InputError, match=cause):
        run(SMALL, override)


def test_an_algorithm_adjusts_each_gradient_and_has_settings_and_figures(run):
    own, built_in = run(SMALL, f"algorithm={OWN}:Decay"), run(SMALL, "train.weight_decay=0.5")
    assert own.model_files() == built_in.model_files()
    norm = torch.cat([tensor.flatten() for tensor in weights(own, 3).values()]).norm()
    assert own.table("metrics")[-1]["algorithm_norm"] == pytest.approx(float(norm))


def test_an_algorithm_says_who_trains(run):
    rows = run(SMALL, "topology=star", f"algorithm={OWN}:OnlyTheHubTrains").table("metrics")
    assert [row["loss"] > 0 for row in rows[-4:]] == [True, False, False, False]


def test_gossip_takes_another_aggregate(run):
    config = SMALL | {"nodes": 3, "train": {"steps": 1, "device": "cpu"}}
    alone, mixed = run(config, "algorithm=local"), run(config, f"algorithm={OWN}:Median")
    expected = torch.stack([weights(alone, node)["1.weight"] for node in range(3)]).median(0).values
    assert torch.equal(weights(mixed, 1)["1.weight"], expected)


def test_training_and_fine_tuning_use_the_one_stepper(run):
    from gossiplab_node.pruning import load_model

    pruning = "pruning={strategies: [], cells: [gup-50-finetune]}"
    finished = run(SMALL, "model=softmax", f"train.stepper={OWN}:Frozen", pruning)
    [file] = finished.folder.path.glob("pruning/gup-*/node-0.compact")
    for state in weights(finished), load_model(file).state_dict():
        assert state["weight"].any() and not state["bias"].any()


def test_a_clock_with_stated_step_times_repeats_exactly(run):
    for workers in 1, 2:
        summary = run(SMALL, f"link={{clock: '{OWN}:Stated', delay: 500ms}}", workers=workers).summary
        assert summary["train_seconds"] == 20 * (0.25 + 0.5)
        assert any(name.endswith(OWN.name) for name in summary["code"])


@pytest.mark.parametrize(
    "override",
    [
        f"train.loss={{name: '{OWN}:scaled_loss', options: {{scale: 2}}}}",
        f"train.optimizer={{name: '{OWN}:scaled_sgd', options: {{scale: 2}}}}",
    ],
)
def test_options_reach_a_users_loss_and_optimizer(run, override):
    assert run(SMALL, override).model_files() == run(SMALL, "train.lr=0.2").model_files()


def test_options_reach_torchs_loss_and_optimizers(run):
    plain = run(SMALL).summary
    smoothed = run(SMALL, "train.loss.options={label_smoothing: 1, weight: [1,1,1,1,1,1,1,1,1,1]}").summary
    assert smoothed["test_loss"] >= math.log(10) > plain["test_loss"]
    assert run(SMALL, "train.optimizer.options.maximize=true").summary["loss"] > math.log(10) > plain["loss"]


def test_the_manuals_algorithm_runs_as_it_is_printed(run, tmp_path):
    page = (EXAMPLES.parent / "docs" / "extending.md").read_text(encoding="utf-8")
    (tmp_path / "my.py").write_text(page.partition("```python\n")[2].partition("```")[0])
    own = f"algorithm={tmp_path}/my.py:ProximalGossip"
    without, held = (run(SMALL, own, f"algorithm.options.mu={mu}") for mu in (0, 5))
    assert without.model_files() == run(SMALL, "algorithm.local_steps=5").model_files()
    assert held.table("metrics")[-1]["loss"] > without.table("metrics")[-1]["loss"]


def test_fine_tuning_under_a_users_algorithm_keeps_the_mask(run):
    finished = run(SMALL, f"algorithm={OWN}:Anchored", "pruning={strategies: [], cells: [gup-80-finetune]}")
    assert pd.read_csv(finished.folder.table("pruning")).sparsity.iloc[-1] == pytest.approx(0.8, abs=1e-3)


def test_a_sweep_over_the_datas_options(tmp_path):
    source = "import numpy as np\ndef load(rows):\n    return (np.eye(rows), np.arange(rows) % 2) * 2\n"
    (tmp_path / "data.py").write_text(source)
    config = SMALL | {"data": f"{tmp_path}/data.py:load", "sweep": {"grid": {"data.options.rows": [8, 12]}}}
    results = gossiplab.sweep(config, out=tmp_path / "out", runtime="local", quiet=True)
    assert results.classes.groupby("folder", sort=False).samples.sum().tolist() == [8, 12]
