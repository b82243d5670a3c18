import json

import pandas as pd
import pytest
import vl_convert

import gossiplab
from gossiplab.export.requests import add_cells
from gossiplab.report.document import Report
from gossiplab_node.errors import InputError

from .conftest import STUDY


def sweep_again(sweep, *overrides):
    return gossiplab.sweep(STUDY, overrides, runtime="local", workers=2, out=sweep, quiet=True).pruning


def test_a_new_cell_repeats_neither_the_training_nor_another_cell(sweep, folder):
    before, trained = pd.read_csv(folder / "pruning.csv"), json.loads((folder / "summary.json").read_text())
    rows = sweep_again(sweep, "pruning.percents=[40, 70]")
    assert len(list(sweep.glob("*/summary.json"))) == 1 and len(rows) == len(before) + 2 * 2
    assert rows[rows.percent != 70][before.columns].reset_index(drop=True).equals(before)  # the times too
    assert json.loads((folder / "summary.json").read_text())["train_seconds"] == trained["train_seconds"]
    assert "gup-70-none" in (folder / "report.html").read_text()

    log = (folder / "logs/worker-0.log").read_text()
    assert log.count("mean accuracy") == 1
    assert len(sweep_again(sweep)) == len(before)
    assert sweep_again(sweep, "pruning.percents=[40, 70]").equals(rows)
    assert (folder / "logs/worker-0.log").read_text() == log


def test_only_the_study_of_a_run_can_change(folder):
    config = (folder / "config.yaml").read_text()
    with pytest.raises(InputError, match="only keys of `pruning`"):
        add_cells(folder, ["pruning.percents=10", "train.steps=50"])
    assert (folder / "config.yaml").read_text() == config
    with pytest.raises(InputError, match="is a sweep"):
        add_cells(folder.parent, [])


def test_the_report_opens_with_the_choice_and_draws_the_thesis_figures(sweep, folder):
    report, rows = Report([sweep]), pd.read_csv(folder / "pruning.csv")
    choice = report.tables[0].cells.set_index("Budget").Cell
    assert choice["the baseline"] == "none-0-none" and choice["memory ≤ 200000B"] == "slim-50-finetune"
    tables = {table.name: table for table in report.tables}
    assert len(tables["pruning-files"].cells) == 4 * 2

    nodes = rows[rows.strategy == "random"].accuracy
    random = tables["pruning-cells"].numbers.set_index("cell").loc["random-40-none"]
    assert random.accuracy == pytest.approx(nodes.mean())
    assert (
        random.accuracy_margin == pytest.approx(1.96 * nodes.std(ddof=0) / 2**0.5) and random.accuracy_margin
    )
    figures = {figure.name: figure.spec for figure in report.figures()}
    for kind, text in ("frontier-memory", "slim"), ("accuracy", "40%"), ("bandwidth-gup", "bitmask"):
        spec = next(spec for name, spec in figures.items() if name.startswith(f"pruning-{kind}"))
        assert f">{text}<" in vl_convert.vegalite_to_svg(spec)


def test_without_validation_data_no_cell_is_chosen(sweep, folder):
    rows = pd.read_csv(folder / "pruning.csv")
    rows.filter(regex="^(?!.*val_)").to_csv(folder / "pruning.csv", index=False)
    first = Report([sweep]).sections[0]
    assert not first.tables and not first.views and "data.validation" in first.notes[0]
