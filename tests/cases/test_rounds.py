"""Runs end on a round and are judged on rounds, and the default algorithm learns."""

import pytest

from gossiplab.configfile import load_experiment
from gossiplab_node.errors import InputError, RunError

SORTED = {"nodes": 4, "data": {"partition": "sorted"}, "train": {"device": "cpu"}}


def test_epochs_of_fedavg_are_whole_rounds_and_evaluations_fall_on_them(run):
    config = SORTED | {"topology": "star", "algorithm": {"name": "fedavg", "local_epochs": 1}}
    finished = run(config, "train.epochs=10", "train.batch_size=8")
    rows = finished.table("metrics")
    assert finished.summary["steps"] == 10 * round(finished.summary["steps_per_epoch"])
    assert rows[-1]["rounds"] == 10 and len(rows) > 4
    assert all(row["disagreement"] == 0 for row in rows)


def test_epochs_of_lean_gossip_end_on_a_round(run):
    summary = run(SORTED, "algorithm=lean_gossip", "train.epochs=50").summary
    assert summary["steps"] % 10 == 0
    assert summary["accuracy_mean"] > 0.9


@pytest.mark.parametrize("algorithm", ["dpsgd", "local"])
def test_train_rounds_gives_the_length(run, algorithm):
    finished = run(SORTED, f"algorithm={{name: {algorithm}, local_steps: 70}}", "train.rounds=3")
    assert [row["step"] for row in finished.table("average")] == [70, 140, 210]


def test_a_remainder_is_told_before_the_run():
    def notices(*overrides):
        return " ".join(load_experiment({"algorithm": "fedavg", "topology": "star"}, overrides).notices)

    assert "The last 3 of the 103 steps" in notices("train.steps=103")
    assert "before the first round" in notices("train.steps=3")
    assert not notices("train.steps=100")
    assert not notices("train.steps=103", "algorithm.rounds=1")


def test_local_is_not_given_a_length_in_rounds_that_it_does_not_have():
    with pytest.raises(InputError, match="local has no rounds of its own"):
        load_experiment({"algorithm": "local", "train": {"rounds": 20}})


def test_only_one_length_may_be_given():
    with pytest.raises(InputError, match="only one of `steps`, `epochs` and `rounds`"):
        load_experiment({"train": {"rounds": 3, "epochs": 2}})


def test_without_an_algorithm_uneven_data_is_learned(run):
    default, dense, alone = (
        run(SORTED, "nodes=8", "train.eval_every=0", *named).summary["accuracy_mean"]
        for named in ([], ["algorithm=dpsgd"], ["algorithm=local"])
    )
    assert default > dense - 0.02 > alone + 0.5


@pytest.mark.parametrize(
    ("config", "overrides", "name"),
    [
        ({}, [], "lean_gossip"),
        ({}, ["algorithm.compressor=topk"], "sparq"),
        ({}, ["algorithm.local_epochs=1"], "dpsgd"),
        ({}, ["topology=random_peers"], "dpsgd"),
        ({}, ["topology=dag"], "consensus"),
        ("quickstart", ["topology=torus"], "sparq"),
        ("quickstart", ["topology=consensus", "nodes=12"], "consensus"),
        ("quickstart", ["topology=random_peers"], "dpsgd"),
    ],
)
def test_which_algorithm_runs_when_the_user_names_none(config, overrides, name):
    assert load_experiment(config, overrides).experiment.algorithm.name == name


def test_an_algorithm_that_the_user_names_is_never_replaced():
    for config, overrides in ("quickstart", ["algorithm.name=sparq"]), ({"algorithm": "sparq"}, []):
        with pytest.raises(InputError, match="sparq cannot run on the topology dag"):
            load_experiment(config, ["topology=dag", *overrides])


@pytest.mark.parametrize(("algorithm", "lr"), [("sparq", 3), ("local", 3), ("lean_gossip", 6)])
def test_models_that_a_high_rate_has_killed_fail_the_run(run, algorithm, lr):
    with pytest.raises(RunError, match=r"diverged.*train\.lr"):
        run({"algorithm": algorithm, "train": {"steps": 400, "lr": lr}})
