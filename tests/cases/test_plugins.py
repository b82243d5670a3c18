"""Misuse of an interface either works or is an error, and the error comes before the first step."""

from pathlib import Path

import pytest

from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.errors import InputError

HERE = Path(__file__).parent
FILE = HERE / "own_code.py"
SMALL = {"nodes": 4, "model": "mlp", "train": {"steps": 20, "eval_every": 1, "device": "cpu"}}


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        (f"algorithm={FILE}:Assigns", "gave `self.weights` another tensor"),
        (f"algorithm={FILE}:AssignsData", "gave `self.weights` another tensor"),
        (f"algorithm={FILE}:Returns", "returned a value"),
        (f"algorithm={FILE}:NotAsync", "async def"),
        (f"algorithm={FILE}:ForgetsAwait", "without `await`"),
        (f"algorithm={FILE}:NeverListens", "never received"),
        (f"algorithm={FILE}:SendsTensor", "must be bytes, not Tensor"),
        (f"algorithm={{name: choco, compressor: '{FILE}:ErrorFeedback'}}", "keep no state"),
        (f"algorithm={{name: choco, compressor: '{FILE}:KeepsTheScale'}}", "more than its arguments"),
        (f"algorithm={FILE}:CountsWithAnIterator", "a restart would lose"),
        (f"algorithm={FILE}:MakesAnOptimizerLate", "a restart would lose"),
        (f"train.loss={FILE}:balanced_loss", "may keep no state"),
        (f"train.optimizer={FILE}:with_a_scheduler", "nothing would step"),
        (f"train.metrics={FILE}:hits", "`hits` must return one number"),
        (f"train.loss={FILE}:unreduced_loss", r"shape \(32,\)"),
        (f"train.optimizer={FILE}:forgets_to_return", "returned NoneType"),
    ],
    ids=lambda value: value.rpartition(":")[2],
)
def test_a_mistake_is_named_before_the_first_step(run, tmp_path, override, cause):
    with pytest.raises(InputError, match=cause):
        run(SMALL, override, "algorithm.local_steps=10")
    assert not list(tmp_path.rglob("metrics.csv"))


@pytest.mark.parametrize(
    "override",
    [f"algorithm={FILE}:WritesToMessages", f"algorithm={{name: choco, compressor: '{FILE}:NumpySample'}}"],
    ids=["messages", "numpy"],
)
def test_placement_changes_no_bit(run, override):
    first, *others = (run(SMALL, override, "train.eval_every=0", workers=n) for n in (1, 2, 4))
    assert all(other.model_files() == first.model_files() for other in others)


def test_a_codec_may_overwrite_its_input(run):
    careful, careless = (
        run(SMALL, f"algorithm={{name: choco, compressor: '{FILE}:{name}'}}")
        for name in ("NumpySample", "OverwritesItsInput")
    )
    assert careful.model_files() == careless.model_files()


def test_who_trains_depends_neither_on_placement_nor_on_stops(run):
    algorithm = f"algorithm={{name: '{FILE}:TossesACoin', local_steps: 4}}"
    assert (
        run(SMALL, algorithm).model_files()
        == run(SMALL, algorithm, "train.eval_every=0", workers=2).model_files()
    )


@pytest.mark.parametrize("model", ["Annealed", "Phased"])
def test_what_plugins_keep_in_attributes_survives_a_restart(run, tmp_path, model):
    overrides = [f"algorithm={FILE}:RemembersInAttributes", f"model={HERE}/awkward_models.py:{model}"]
    overrides.append(f"train.optimizer={FILE}:WarmsUp")
    calm = run(SMALL, *overrides)
    killed = run(SMALL, *overrides, "checkpoint.every=10", f"algorithm.options.marker={tmp_path / 'killed'}")
    assert "from the checkpoint at step 10" in killed.folder.log(0).read_text()
    assert killed.model_files() == calm.model_files()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_empty_subclass_is_its_parent_also_under_faults(run, tmp_path, name):
    module, parent = ALGORITHMS[name].home.split(":")
    source = f"from gossiplab_node.algorithms.{module} import {parent}\nclass Mine({parent}): pass\n"
    (tmp_path / "mine.py").write_text(source)
    faults = [
        {"name": "leave", "node": 2, "start": 8, "end": 22},
        {"name": "cut", "link": [0, 1], "start": 25},
    ]
    config = SMALL | {"topology": "star" if "hub" in ALGORITHMS[name].needs else "ring", "faults": faults}
    built_in, mine = (
        run(config, f"algorithm={each}", "train={steps: 40, eval_every: 20}")
        for each in (name, f"{tmp_path}/mine.py:Mine")
    )
    assert mine.model_files() == built_in.model_files()
    for key in "bytes_sent", "consensus_step", "silent_share":
        assert mine.summary[key] == built_in.summary[key]


def test_a_sound_metric_passes_the_rehearsal_and_no_metric_changes_another(run):
    metrics = f"train.metrics=['{FILE}:spoils_the_outputs', '{FILE}:lowest_precision']"
    summary = run(SMALL, metrics, "algorithm=dpsgd", "train={steps: 100, eval_every: 0}").summary
    assert 0.5 < summary["test_lowest_precision"] < 1
