"""Reports of runs whose objective is not an accuracy. Their figures are chosen, so the answers are known."""

import json
import math

import pytest

from gossiplab.report.comparison import Comparison
from gossiplab.report.document import Report
from gossiplab.results import load
from gossiplab_node.contract.objective import Objective
from gossiplab_node.errors import InputError

RMSE = Objective(column="test_rmse", higher_is_better=False)
ERROR = Objective(column="error", higher_is_better=False, is_share=True)
REWARD = Objective(column="reward", higher_is_better=True)


@pytest.fixture
def judged(make_run):
    """judged(objective, name, values) is a run of a task without classes, which has these values."""

    def make(objective, *arguments, **options):
        folder = make_run(*arguments, **options)
        (folder / "classes.csv").unlink()
        for name in ("metrics.csv", "average.csv", "summary.json"):
            (folder / name).write_text((folder / name).read_text().replace("accuracy", objective.column))
        summary = json.loads((folder / "summary.json").read_text())
        (folder / "summary.json").write_text(json.dumps(summary | {"objective": objective.model_dump()}))
        return folder

    return make


def test_a_target_is_met_from_above_where_lower_is_better(judged):
    results = load(judged(RMSE, "a", (9, 2.5, 4, 3, 2)), judged(RMSE, "b", (9, 2, 3.5), seed=1))
    found = results.to_target(3)
    assert found.reached.tolist() == [True, False]
    assert (found.steps[0], found.first_steps.tolist()) == (40, [20, 20])
    assert results.to_target("3.0", of="average").steps[0] == 50


@pytest.mark.parametrize("target", ["88%", "low", math.nan])
def test_a_target_in_another_format_is_refused(judged, target):
    with pytest.raises(InputError, match=r"is no rmse; write it like 0\.25"):
        load(judged(RMSE, "a")).to_target(target)


@pytest.mark.parametrize(
    ("objective", "ends", "target"),
    [
        (RMSE, {"sparq": 2.0}, 2.01),
        (RMSE, {"sparq": 2.05, "dpsgd": 2.0, "push_sum": 3.0}, 2.07),
        (RMSE, {"sparq": 31_416}, 31_600),
        (RMSE, {"sparq": 0.00123}, 0.00124),
        (RMSE, {"sparq": 1.935, "local": 2.0}, 1.94),
        (RMSE, {"sparq": 1.96, "local": 2.0}, math.nan),
        (ERROR, {"sparq": 0.103, "dpsgd": 0.08, "local": 0.3}, 0.11),
        (REWARD, {"sparq": -150, "local": -400}, -151),
    ],
)
def test_the_default_target_is_a_little_worse_than_the_contenders_end(judged, objective, ends, target):
    runs = [judged(objective, name, [end], algorithm=name) for name, end in ends.items()]
    targets = list(Comparison(load(*runs)).targets.values())
    assert targets == [[pytest.approx(target, nan_ok=True)]] * len(ends)


def test_two_tasks_with_one_objective_have_a_target_each(judged, tmp_path):
    (tmp_path / "tasks.py").write_text("class One: ...\nclass Other: ...")
    ends = {"One": 2, "Other": 4}
    runs = [judged(RMSE, name, [end], task=f"{tmp_path}/tasks.py:{name}") for name, end in ends.items()]
    assert list(Comparison(load(*runs)).targets.values()) == [[2.01], [4.02]]


def test_tables_and_figures_are_in_the_objectives_own_terms(judged, answer):
    runs = [judged(RMSE, "a", (900, 400, 250)), judged(RMSE, "b", [410], algorithm="local", sent=0)]
    cells, notes = answer(runs, ["400", "300"])
    shown = [cells["sparq"][key] for key in ("Nodes' own rmse", "Bytes to 400", "Bytes to 300")]
    assert shown == ["250.0", "800 B †", "1.20 kB"]
    assert cells["sparq"]["Spread over nodes"] == "± 0.0"
    assert "less than 3% below local" in notes

    report = Report(runs, [300])
    figures = {figure.name: figure.spec for figure in report.figures()}
    lines, mark = figures["test_rmse-nodes-steps"]["layer"][:2]
    assert lines["data"]["values"][0]["y"] == [900, 400, 250]
    assert mark["data"]["values"] == [{"y": 300, "text": "300"}]
    assert mark["encoding"]["y"]["scale"]["domain"][1] > 900
    assert not [name for name in figures if name.startswith("classes")]
    words = json.dumps([figures, [[table.rows(), table.notes] for table in report.tables]])
    assert "accura" not in words.lower()


def test_runs_of_different_objectives_open_together_but_are_not_compared(judged, make_run):
    runs = [judged(RMSE, "a"), make_run("b", seed=1)]
    assert len(load(*runs).runs) == 2
    for compare in (lambda: Report(runs), lambda: load(*runs).to_target(0.5)):
        with pytest.raises(InputError, match=r"different objectives .*test_rmse in .*a, accuracy in .*b"):
            compare()
