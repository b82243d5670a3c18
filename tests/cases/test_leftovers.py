"""What commands leave behind, and what cleaning up must leave alone."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from gossiplab.runtimes.docker.engine import engine, why_unavailable

GOSSIPLAB = [sys.executable, "-m", "gossiplab"]

# Its first round takes a day, and no processor time.
WAITING = """
nodes: 2
model: softmax
algorithm: dpsgd
link: {delay: 86400s}
train: {device: cpu}
"""

GATED_LOSS = """
import os, time, torch

def loss(outputs, labels):
    while os.path.exists("/run/gossiplab/certificates"):  # only in a container
        time.sleep(0.1)
    return torch.nn.functional.cross_entropy(outputs, labels)
"""


def finish(folder, *arguments):
    ended = subprocess.run([*GOSSIPLAB, *arguments], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.05)


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with ExitStack() as stack:

        def start(folder, *arguments):
            process = stack.enter_context(subprocess.Popen([*GOSSIPLAB, *arguments], cwd=folder))
            stack.callback(process.kill)
            return process

        yield start


@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not on PATH")
def test_down_spares_another_folders_sweep_and_its_dashboard(start, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    mine, other = tmp_path / "mine", tmp_path / "other"
    for folder, more in ((mine, ""), (other, "sweep: {grid: {seed: [0, 1]}}")):
        folder.mkdir()
        (folder / "waiting.yaml").write_text(WAITING + more)
    locally = "--runtime", "local", "--workers", "1"
    try:
        run = start(mine, "run", "waiting.yaml", *locally, "--dashboard")
        wait_for(lambda: any(mine.rglob("summary.json")), run)
        sweep = start(other, "sweep", "waiting.yaml", *locally, "--jobs", "1")
        wait_for(lambda: any(other.glob("runs/*/*/logs")), sweep)

        output = finish(mine, "down")
        assert run.wait() == 130
        status = finish(other, "status")
        assert "running" in status and "Dashboard:" in status
        assert sweep.poll() is None
        assert f"process {sweep.pid}, started in {other}" in output
    finally:
        output = finish(other, "down")
    assert sweep.wait() == 130
    assert output.endswith("Stopped the dashboard.\nNothing of gossiplab's is running.\n")


@pytest.fixture
def client():
    reason = why_unavailable()
    if reason:
        pytest.skip(reason)
    with closing(engine()) as client:
        yield client


@pytest.mark.timeout(1200)  # the first Docker run builds the workers' image
def test_a_killed_docker_run_that_is_resumed_locally_leaves_nothing(start, client, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(GATED_LOSS)
    (tmp_path / "gated.yaml").write_text(
        "{nodes: 2, model: softmax, algorithm: dpsgd, train: {steps: 4, loss: 'mine.py:loss', device: cpu}}"
    )
    folder = tmp_path / "run"
    label = {"label": f"gossiplab.workers.folder={folder}"}
    try:
        run = start(tmp_path, "run", "gated.yaml", "--runtime", "docker", "--workers", "1", "--out", "run")
        wait_for((folder / "logs").exists, run)
        run.kill()
        run.wait()
        [container] = client.containers.list(all=True, filters=label)
        stage = Path(container.labels["gossiplab.workers.stage"])
        assert any(stage.rglob("*.key"))

        finish(tmp_path, "resume", "run", "--runtime", "local")

        assert json.loads((folder / "summary.json").read_bytes())["status"] == "finished"
        assert client.containers.list(all=True, filters=label) + client.networks.list(filters=label) == []
        assert not stage.exists()
        assert {path.stat().st_uid for path in (folder, *folder.rglob("*"))} == {os.getuid()}
    finally:
        for container in client.containers.list(all=True, filters=label):
            container.remove(force=True)
        for network in client.networks.list(filters=label):
            network.remove()


def test_status_lists_damaged_runs_among_the_others(tmp_path):
    finished = json.dumps({"format": 1, "status": "finished", "accuracy_mean": 0.5})
    damaged = ["", finished[:20], "\0" * 50, "null", "[]", '{"format": 1}', finished.replace("0.5", "null")]
    for number, text in enumerate([*damaged, finished]):
        folder = tmp_path / "runs" / str(number)
        folder.mkdir(parents=True)
        (folder / "summary.json").write_text(text)

    lines = [line.split() for line in finish(tmp_path, "status").splitlines()]

    assert [line[:2] for line in lines[:-1]] == [["damaged", f"runs/{n}"] for n in range(len(damaged))]
    assert lines[-1] == ["finished", f"runs/{len(damaged)}", "50.00%"]
