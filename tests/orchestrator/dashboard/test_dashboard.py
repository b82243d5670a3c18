"""Every panel's query, against a real Prometheus, during and after a real run."""

import csv
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from gossiplab.dashboard import Dashboard
from gossiplab.runtimes import runtime_class

NODES = 4

# A metric that holds the run in one of its middle evaluations, until the test has looked.
GATE = """
import itertools, pathlib, time
calls = itertools.count()

def gate(outputs, labels):
    if next(calls) >= 4:
        while not (pathlib.Path(__file__).parent / "open").exists():
            time.sleep(0.1)
    return 0.25
"""

EXPERIMENT = f"""
topology: ring
nodes: {NODES}
model: softmax
data: {{name: digits}}
train: {{steps: 80, eval_every: 20, metrics: mine/gate.py:gate}}
algorithm: {{name: sparq, local_steps: 2}}
"""


@pytest.fixture(params=["local", "docker"])
def runtime(request):
    request.getfixturevalue("client" if request.param == "docker" else "program")
    return request.param


@pytest.fixture
def held_run(runtime, tmp_path):
    """The command, and a function that lets its run go on."""
    mine = tmp_path / "mine"
    mine.mkdir()
    (mine / "gate.py").write_text(GATE)
    (tmp_path / "ring.yaml").write_text(EXPERIMENT)
    command = [Path(sys.executable).with_name("gossiplab"), "run", "ring.yaml", "--out", "out"]
    with subprocess.Popen(
        [*command, "--runtime", runtime, "--workers", "2", "--dashboard"],
        cwd=tmp_path,
        env=os.environ | {"GOSSIPLAB_MOUNT": str(mine)},
    ) as process:
        yield process, (mine / "open").touch
        (mine / "open").touch()


def empty_panels(view):
    return {title for title in view.targets if not all(view.panel(title))}


@pytest.mark.timeout(900)  # the first Docker run builds the workers' image
def test_panels_during_and_after_a_run(runtime, held_run, view_of, tmp_path):
    process, go_on = held_run
    view_of.wait(lambda: process.poll() or (tmp_path / "out" / "metrics.csv").exists(), True, seconds=800)
    view = view_of(Dashboard.find(runtime_class(runtime).dashboard))
    needs_gpu = {"GPU use", "Memory"}

    view.wait(lambda: list(view.health().values()), ["running"] * 2)
    view.wait(lambda: [20 < step < 80 for step in view.panel("Step")[0].values()], [True])
    view.wait(lambda: empty_panels(view) - needs_gpu, set())
    assert min(view.panel("Memory")[0].values()) > 50e6

    go_on()
    assert process.wait() == 0  # which it is not if Prometheus keeps the run's network from being removed
    view.wait(lambda: list(view.health().values()), ["finished"] * 2)

    ((run, _), _) = view.health()
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    with (tmp_path / "out" / "metrics.csv").open() as file:
        last = [row for row in csv.DictReader(file) if row["step"] == "80"]
    rounds, silent = (sum(float(row[name]) for row in last) for name in ("rounds", "silent_rounds"))
    softmax_bytes = 4 * (64 * 10 + 10)
    expected = {
        "Nodes": NODES,
        "Step": summary["steps"],
        "Accuracy, mean": summary["accuracy_mean"],
        "Accuracy of average": summary["accuracy_of_average"],
        "Bytes sent": summary["bytes_sent"],
        "Payload bytes": summary["payload_bytes"],
        "Compression ratio": NODES * 2 * 40 * softmax_bytes / summary["bytes_sent"],
        "Trigger rate": 1 - silent / rounds,
        "Workers lost": 0,
    }
    view.wait(lambda: view.row(run), pytest.approx(expected, rel=1e-9))
    assert empty_panels(view) <= needs_gpu

    def drawn(title, label):
        return {labels[label]: value for labels, value in view.panel(title)[0].items()}

    for title, column in {"Accuracy of each node": "accuracy", "Loss of each node": "loss"}.items():
        recorded = {row["node"]: float(row[column]) for row in last}
        view.wait(partial(drawn, title, 1), pytest.approx(recorded))
    view.wait(lambda: sum(view.panel("Bytes on each link")[0].values()), summary["bytes_sent"])
    assert drawn("Other metrics", 0)["test_gate"] == 0.25
