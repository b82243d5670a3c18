"""A runtime is added with its folder, plain/, and one row of the table."""

import json
import runpy
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import gossiplab
from gossiplab.cli import run as commands
from gossiplab.runs.placement import Placement
from gossiplab.runtimes import RUNTIMES

TINY = ["nodes=2", "train.steps=10", "train.device=cpu"]


@pytest.fixture(autouse=True)
def row(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(RUNTIMES, "plain", "plain.runtime:Plain")


def models(folder):
    return [file.read_bytes() for file in sorted(folder.glob("models/node-*"))]


def test_a_run_and_a_sweep_on_it_give_the_local_runtimes_bits(tmp_path, run):
    app, log = typer.Typer(), tmp_path / "launches"
    app.command()(runpy.run_path(commands.__file__)["run"])  # the command as it is made with the row in place
    flags = ["--runtime", "plain", "--launch-log", str(log), "--workers", "1", "--out", str(tmp_path / "one")]

    output = CliRunner().invoke(app, ["quickstart", *TINY, *flags], catch_exceptions=False).output
    options = {"runtime": "plain", "launch_log": str(log), "workers": 1, "quiet": True}
    gossiplab.sweep("quickstart", [*TINY, "seed=[7]"], out=tmp_path / "sweep", **options)

    assert "(plain runtime)" in output
    one, swept = map(Path, log.read_text().splitlines())
    assert (one, swept.parent) == (tmp_path / "one", tmp_path / "sweep")
    assert models(one) == run("quickstart", *TINY).model_files()
    assert models(swept) == run("quickstart", *TINY, "seed=7").model_files()
    for record in (one / "summary.json", swept.parent / "sweep.json"):
        resumed = Placement().continuing(json.loads(record.read_bytes()))
        assert resumed == Placement("plain", workers=1, options={"launch_log": str(log)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runtime": "local", "launch_log": "x"}, "--launch-log is for --runtime plain"),
        ({"runtime": "plain", "claim": "x"}, "--claim is for --runtime kubernetes"),
    ],
)
def test_each_runtime_takes_only_its_own_options(tmp_path, options, message):
    with pytest.raises(gossiplab.InputError, match=message):
        gossiplab.sweep("quickstart", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
