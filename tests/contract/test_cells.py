from pathlib import Path

import pytest

from gossiplab.configfile import load_experiment
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.runfolder import RunFolder

# The folders that cells had before they had revisions.
STORED_AS = [
    "none-0-none-6a22665c",
    "gup-50-none-6a22665c",
    "slim-50-none-0dcbbc85",
    "none-0-finetune-562a255a",
    "gup-50-finetune-db4fbab3",
]


@pytest.mark.parametrize(("save", "nodes"), [("first", [0]), ("all", [0, 1, 2]), ("none", [])])
def test_only_finetuned_models_are_saved(tmp_path, save, nodes):
    pruning = {"strategies": "gup", "percents": 50, "recovery": "finetune", "finetune": {"save": save}}
    store = CellStore(RunFolder(tmp_path), load_experiment({"nodes": 3, "pruning": pruning}).experiment)
    saved = {cell.name: list(store.saved_nodes(cell)) for cell in store.cells}
    assert saved == {"none-0-none": [], "none-0-finetune": nodes, "gup-50-finetune": nodes}


@pytest.mark.parametrize(
    ("keys", "again"),
    [
        ({"algorithm": "dpsgd"}, ["slim-50-none"]),
        ({"algorithm": "push_sum"}, ["slim-50-none", "none-0-finetune", "gup-50-finetune"]),
        (
            {"model": f"{Path(__file__).parents[1]}/cases/pruned_models.py:grouped"},
            ["none-0-none", "gup-50-none", "slim-50-none", "none-0-finetune", "gup-50-finetune"],
        ),
    ],
    ids=["built-in", "push_sum", "own model"],
)
def test_of_the_cells_that_an_earlier_version_stored_only_the_mended_are_measured_again(
    tmp_path, keys, again
):
    pruning = {"strategies": [], "cells": ["gup-50", "slim-50", "gup-50-finetune"]}
    folder = RunFolder(tmp_path)
    store = CellStore(folder, load_experiment({"pruning": pruning} | keys).experiment)
    for name in STORED_AS:
        (tmp_path / "pruning" / name).mkdir(parents=True)
        (tmp_path / "pruning" / name / "rows.json").write_text("[]")
        (tmp_path / "pruning" / name / "node-0.compact").touch()

    folder.update_summary(status="finished")
    assert [cell.name for cell in store.unfinished()] == again
    assert store.model(store.cells[-1], 0).exists()
    folder.update_summary(status="interrupted")
    assert store.model(store.cells[-1], 0).exists() == ("gup-50-finetune" not in again)
