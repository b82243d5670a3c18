import pandas as pd
import pytest
from typer.testing import CliRunner

import gossiplab
from gossiplab.cli.app import app
from gossiplab_node.errors import InputError

from ..results.conftest import make_run  # noqa: F401


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False).output


def test_a_real_run_is_reported_as_its_summary_has_it(tmp_path):
    settings = {"nodes": 3, "train.steps": 40, "train.eval_every": 10}
    results = gossiplab.run(
        "quickstart", settings, runtime="local", workers=1, out=tmp_path / "run", quiet=True
    )
    summary, curve = results.summary, results.curve(results.finished[0], "nodes")
    last = [curve[column][-1] for column in ("accuracy", "spread", "bytes_sent", "seconds")]
    keys = ("accuracy_mean", "accuracy_spread", "bytes_sent", "train_seconds")
    assert last == pytest.approx([summary[key] for key in keys], abs=1e-6)

    printed = report(tmp_path / "run", "--target", "1%", "--figures", "PDF", "--tables")
    assert f"{100 * summary['accuracy_mean']:.2f}" in printed
    table = pd.read_csv(tmp_path / "run/report-tables/results.csv")
    assert table["bytes_to_1%"].tolist() == [results.metrics.query("step == 10").bytes_sent.sum()]
    figures = list((tmp_path / "run/report-figures").iterdir())
    assert len(figures) == 12
    assert all(figure.read_bytes().startswith(b"%PDF") for figure in figures)


def test_a_comparison_replaces_no_report_of_a_run(make_run, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    runs = make_run("a"), make_run("b", algorithm="dpsgd")
    report(*runs)
    report(*runs, "--out", "paper")
    report(*runs, "--out", "new/one.html")
    pages = {str(page.relative_to(tmp_path)) for page in tmp_path.rglob("*.html")}
    assert pages == {"report.html", "paper/report.html", "new/one.html"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "88"], "like 88%"),
        (["--target", "88%", "89%"], "--target 89%"),
        (["--figures", "jpg"], "pdf, svg, png"),
        (["--out", "a/summary.json"], "an .html file"),
        (["--out", "a/summary.json/x.html"], "cannot write"),
        (["nowhere"], "nowhere does not exist"),
    ],
)
def test_bad_input_is_named(make_run, tmp_path, monkeypatch, arguments, cause):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        report(make_run("a"), *arguments)
