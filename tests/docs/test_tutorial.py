"""Follows docs/tutorial.md as a reader would, and checks what it says that the reader will see."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from gossiplab.paths import SHIPPED

TUTORIAL = (SHIPPED / "docs" / "tutorial.md").read_text(encoding="utf-8")


def stated(sentence):
    """The number that stands for the `#` in this sentence of the tutorial."""
    pattern = re.escape(sentence).replace(r"\#", r"([\d,]+)")
    found = re.search(pattern, " ".join(TUTORIAL.split()))
    assert found, f"the tutorial no longer says: {sentence}"
    return int(found[1].replace(",", ""))


def command_of_make(words):
    """The gossiplab command that a make target runs after installing, on the local runtime."""
    dry_run = ["make", "--dry-run", "--no-print-directory", "--old-file=install", *words, "RUNTIME=local"]
    recipe = subprocess.run(dry_run, cwd=SHIPPED, check=True, capture_output=True, text=True).stdout
    program, *arguments = shlex.split(recipe)
    assert program == ".venv/bin/gossiplab"
    return arguments


def run_line(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    if program == "make":
        arguments = command_of_make(arguments)
    else:
        assert program == "gossiplab"
    command = [sys.executable, "-m", "gossiplab", *arguments]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, f"{line}\n{ended.stdout}{ended.stderr}"
    return ended.stdout


def follow(folder):
    """Saves each file and runs each command, in the page's order. Returns what each command printed."""
    printed = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.S):
        if language == "sh":
            for line in block.splitlines():
                if line != "source .venv/bin/activate":
                    printed[line] = run_line(line, folder)
        else:
            name = re.match(r"# ([\w.]+)", block)[1]
            with (folder / name).open("a", encoding="utf-8") as file:
                file.write(block)
    return printed


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The reader's folder, on a machine without Docker. Its dashboard is stopped whatever happens."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    yield tmp_path
    run_line("gossiplab down", tmp_path)


def summary_of(run):
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def check_first_run(printed):
    assert "Nodes' own models" in printed
    assert "Averaged model" in printed
    run = Path(printed.splitlines()[-1].removeprefix("Results: "))
    assert (run / "report.html").is_file()
    assert summary_of(run)["nodes"] == 8
    assert 100 * summary_of(run)["accuracy_mean"] > stated("over the nodes, and is above #%")


def check_own_experiment(run):
    assert len(list((run / "models").iterdir())) == 9
    metrics = pd.read_csv(run / "metrics.csv")
    assert len(metrics) == 9 * metrics.step.nunique()


def check_comparison(sweep):
    table = pd.read_csv(sweep / "report-tables" / "results.csv", index_col="group")
    assert table.finished.to_dict() == {"lean_gossip": 3, "dpsgd": 3, "local": 3}
    own, averaged = 100 * table.accuracy_mean, 100 * table.accuracy_of_average
    assert abs(own["lean_gossip"] - own["dpsgd"]) < stated("ends within # points of `dpsgd`")
    assert 0 < table.bytes_sent["lean_gossip"] < table.bytes_sent["dpsgd"] / 100
    assert own["lean_gossip"] - own["local"] > stated("end more than # points lower")
    assert table["reached_90%"].to_dict() == {"lean_gossip": 3, "dpsgd": 3, "local": 0}
    assert averaged["local"] - own["local"] > stated("the averaged model is more than # points better")

    assert (sweep / "report.html").is_file()
    assert (sweep / "report-tables" / "results.tex").is_file()
    assert (sweep / "report-figures" / "accuracy-nodes-bytes.pdf").read_bytes().startswith(b"%PDF")


def check_own_model(run):
    assert summary_of(run)["parameters"] == stated("This model has # parameters")
    assert 100 * summary_of(run)["accuracy_mean"] > stated("also ends above #%")
    assert list((run / "code").rglob("my_model.py"))


def test_the_tutorial_runs_and_shows_what_it_says(folder):
    printed = follow(folder)

    check_first_run(printed["make up TOPO=ring N=8"])
    assert f"batch_size: {stated('such as `batch_size: #`')}" in printed["gossiplab check first.yaml"]
    check_own_experiment(folder / "runs" / "torus")
    check_comparison(folder / "runs" / "first")
    check_own_model(folder / "runs" / "mine")
