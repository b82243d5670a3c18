import pytest
import yaml

from gossiplab.configfile import dump_experiment, load_experiment, load_sweep
from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.errors import InputError


def cells(**section):
    return [cell.name for cell in load_experiment({"pruning": section}).experiment.pruning.all_cells()]


@pytest.mark.parametrize("typed", [20, "20", "20%", "20 %", [20.0], [20, "20%"]])
def test_a_percentage_as_people_type_it(typed):
    assert cells(strategies="GUP", percents=typed) == ["none-0-none", "gup-20-none"]


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"percents": [0.2]}, "write 20% or 0.2%"),
        ({"percents": [0, 20]}, "always measured"),
        ({"percents": 100}, "below 100"),
        ({"percents": True}, "cannot read"),
        ({"percents": []}, "need a value"),
        ({"strategies": ["slm"]}, "did you mean `slim`"),
        ({"cells": ["gup"]}, "like gup-80"),
        ({"cells": ["gup-80-retrain"]}, "`retrain` is unknown"),
        ({"cells": ["none-20"]}, "prunes nothing"),
        ({"finetune": {"steps": 5, "epochs": 1}}, "not both"),
        ({"budget": {"latency": 2}}, "no unit"),
    ],
)
def test_bad_input_names_its_cause(section, cause):
    with pytest.raises(InputError, match=cause):
        cells(**section)


def test_each_recovery_has_an_unpruned_control():
    assert cells(strategies="gup", percents=80, cells=["Slim 60 finetune", "gup-80"]) == [
        *("none-0-none", "gup-80-none", "none-0-finetune", "slim-60-finetune"),
    ]


def test_a_dump_reads_back_the_same():
    section = {"percents": ["0.5%", 12.5, 20], "cells": "lup-0.5%", "budget": {"memory": "10MB"}}
    experiment = load_experiment({"pruning": section}).experiment
    assert load_experiment(yaml.safe_load(dump_experiment(experiment))).experiment == experiment
    assert all(Cell.named(cell.name) == cell for cell in experiment.pruning.all_cells())


@pytest.mark.parametrize(
    ("change", "affected"),
    [
        ({"percents": [10], "budget": {"latency": 1}, "finetune": {"save": "all"}}, []),
        ({"norm": 1}, ["lsp-20", "slim-20-finetune"]),
        ({"taper": 0, "calibration": 5}, ["gup-20-recalibrate", "slim-20-finetune"]),
        ({"finetune": {"stages": 2}}, ["slim-20-finetune"]),
        ({"finetune": {"steps": 2}}, ["none-0-finetune", "slim-20-finetune"]),
    ],
)
def test_a_cell_depends_only_on_the_keys_that_it_reads(change, affected):
    names = ["none", "lsp-20", "gup-20-recalibrate", "none-0-finetune", "slim-20-finetune"]
    usual, changed = PruningConfig(), PruningConfig(**change)
    assert [n for n in names if usual.read_by(Cell.named(n)) != changed.read_by(Cell.named(n))] == affected


def test_the_shipped_grid_is_the_thesis_grid():
    experiments = [point.loaded.experiment for point in load_sweep("pruning-study")]
    assert (
        len({(e.model.name, e.nodes, e.algorithm.name) for e in experiments}) == len(experiments) == 6 * 3 * 3
    )
    assert {(e.algorithm.rounds, e.train.epochs / e.algorithm.local_epochs) for e in experiments} == {(1, 2)}
