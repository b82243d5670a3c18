"""Whole runs in real containers. They are few, since every container imports torch."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from gossiplab.cli.status import down
from gossiplab.runs.folder import locked
from gossiplab.runtimes.docker.compose import PROJECT_LABEL, STAGE_LABEL, project_name
from gossiplab.runtimes.docker.engine import compose_command
from gossiplab.runtimes.docker.runtime import Containers, remove_project
from gossiplab.runtimes.runtime import Job
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.runfolder import RunFolder

pytestmark = pytest.mark.timeout(1200)  # the first test may build the libraries' image

GOSSIPLAB = [sys.executable, "-m", "gossiplab"]

# Every attempt stops at its 15th step, five after a checkpoint, for as long as the gate is closed.
PLUGIN = """
import itertools, pathlib, time
import torch
from widths import HIDDEN

steps = itertools.count(1)

def build(input_shape, classes):
    layers = torch.nn.Linear(64, HIDDEN), torch.nn.Dropout(0.2), torch.nn.Linear(HIDDEN, classes)
    return torch.nn.Sequential(torch.nn.Flatten(), *layers)

def loss(outputs, labels):
    if outputs.requires_grad and next(steps) == 15:
        while (pathlib.Path(__file__).parent / "gate" / "closed").exists():
            time.sleep(0.05)
    return torch.nn.functional.cross_entropy(outputs, labels)
"""

COUNTER = """
def received(outputs, labels):
    return int(open("/sys/class/net/eth0/statistics/rx_bytes").read())
"""


@pytest.fixture
def home(tmp_path, client):
    """A folder whose name a compose file could mistake for a variable, or for two paths."""
    home = tmp_path / "thèse $HOME a:b"
    home.mkdir()
    (home / "experiment.yaml").write_text("topology: ring\nmodel: mlp\ndata: digits\ntrain: {device: cpu}\n")
    yield home
    remove_project(client, project_name(RunFolder(home / "run")))


@contextmanager
def started(home, *arguments, command="run"):
    """Runs the command in `home` as a terminal would, with its output in `home`/output."""
    with (home / "output").open("w") as output:
        line = [*GOSSIPLAB, command, "experiment.yaml", *arguments]
        process = subprocess.Popen(line, cwd=home, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print((home / "output").read_text())


def finish(home, *arguments, command="run"):
    with started(home, *arguments, command=command) as process:
        return process.wait()


def wait_for(condition, process):
    while not (result := condition()):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.1)
    return result


def results(path):
    summary = json.loads((path / "summary.json").read_text())
    weights = [RunFolder(path).model(node).read_bytes() for node in range(summary["nodes"])]
    return weights, summary["status"], summary["bytes_sent"], summary["accuracy_mean"]


def leftovers(client, folder):
    label = {"label": f"{PROJECT_LABEL}={project_name(RunFolder(folder))}"}
    return client.api.containers(all=True, filters=label) + client.api.networks(filters=label)


def test_own_model_equals_the_local_run_after_kill_pause_and_disconnect(home, client, monkeypatch):
    (home / "my.py").write_text(PLUGIN)
    (home / "widths.py").write_text("HIDDEN = 24")
    (home / "diary.txt").touch()
    (home / "gate").mkdir()
    settings = ["nodes=3", "model=my.py:build", "train.loss=my.py:loss", "train.steps=50"]
    settings += ["train.eval_every=0", "train.eval_average=false", "checkpoint.every=10"]
    assert finish(home, *settings, "--runtime", "local", "--workers", "1", "--out", "local") == 0

    (home / "gate" / "closed").touch()
    monkeypatch.setenv("GOSSIPLAB_MOUNT", "gate")
    folder = RunFolder(home / "run")
    project = project_name(folder)
    faults = {
        10: lambda: client.api.disconnect_container_from_network(f"{project}-worker-1", project),
        20: lambda: client.api.pause(f"{project}-worker-2"),
        30: lambda: client.api.kill(f"{project}-worker-0"),
    }
    with started(home, *settings, "--runtime", "docker", "--out", "run") as process:
        for step, fault in faults.items():
            wait_for((folder.checkpoint(step) / "manifest.json").exists, process)
            if step == 10:
                assert_confined_and_healthy(client.containers.get(f"{project}-worker-1"), home)
                assert client.networks.get(project).attrs["Internal"]
            fault()
        wait_for((folder.checkpoint(40) / "manifest.json").exists, process)
        (home / "gate" / "closed").unlink()
        assert process.wait() == 0

    output = (home / "output").read_text()
    # On a busy machine worker 0 may miss the paused worker before the supervisor does.
    for verdict in ("0 was killed", "2 (is frozen|cannot be reached)", "1 cannot be reached"):
        assert re.search(f"Worker {verdict}", output)
    assert results(folder.path) == results(home / "local")
    assert {path.stat().st_uid for path in (folder.path, *folder.path.rglob("*"))} == {os.getuid()}
    assert leftovers(client, folder.path) == []


def assert_confined_and_healthy(container, home):
    def inside(*command):
        return container.exec_run(command).output.decode()

    status = dict(line.split(":\t", 1) for line in inside("cat", "/proc/1/status").splitlines())
    assert status["Uid"].split()[0] != "0" or "name=rootless" in container.client.info()["SecurityOptions"]
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
    assert "Read-only" in inside("touch", "/var/tmp/file")
    assert inside("ls", str(home)).split() == ["gate", "my.py", "widths.py"]
    assert inside("ls", "/run/gossiplab/certificates").split() == ["ca.pem", "worker-1.key", "worker-1.pem"]
    assert container.exec_run(container.attrs["Config"]["Healthcheck"]["Test"][1:]).exit_code == 0


def test_bytes_sent_is_within_five_percent_of_the_interface_counters(home):
    (home / "counter.py").write_text(COUNTER)
    settings = ["nodes=2", "model=resnet20", "algorithm={name: dpsgd, local_steps: 1}", "train.steps=10"]
    settings += ["train.eval_every=0", "train.eval_average=false", "train.metrics=counter.py:received"]
    assert finish(home, *settings, "--runtime", "docker", "--out", "run") == 0

    with (home / "run" / "metrics.csv").open() as file:
        carried = sum(float(row["test_received"]) for row in csv.DictReader(file))
    counted = RunFolder(home / "run").read_summary()["bytes_sent"]
    print(f"{counted=} {carried=}")
    assert 2 * 10 * 1e6 < counted < carried < 1.05 * counted


def test_a_rendered_project_runs_by_itself_and_equals_the_local_run(home):
    settings = ["nodes=4", "algorithm=ring_allreduce", "train.steps=20", "--workers", "2"]
    assert finish(home, *settings, "--runtime", "local", "--out", "local") == 0
    assert finish(home, *settings, "--runtime", "docker", "--out", "project", command="render") == 0

    # Runs use the plug-in where there is one, so this is the place for the standalone program.
    compose = ["docker-compose"] if shutil.which("docker-compose") else compose_command()
    try:
        subprocess.run([*compose, "up"], cwd=home / "project", check=True)
    finally:
        subprocess.run([*compose, "down"], cwd=home / "project", check=True)
    assert results(home / "project" / "run") == results(home / "local")


def test_ctrl_c_while_containers_start_leaves_nothing(home, client):
    with started(home, "nodes=3", "--runtime", "docker", "--out", "run") as process:
        stage = Path(wait_for(lambda: leftovers(client, home / "run"), process)[0]["Labels"][STAGE_LABEL])
        assert list(stage.rglob("*.key"))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert leftovers(client, home / "run") == []
    assert not stage.exists()


def test_a_memory_limit_that_is_too_low_is_reported_as_that(home):
    (home / "my.py").write_text("def loss(outputs, labels):\n    return b'x' * 2**30")
    settings = ["topology={kind: ring, resources: {memory: 300MiB}}", "nodes=2", "train.loss=my.py:loss"]
    assert finish(home, *settings, "--workers", "1", "--runtime", "docker", "--out", "run") == 1
    assert "ran out of memory" in (home / "output").read_text()


def test_what_an_earlier_start_left_is_removed_even_with_a_guest_on_its_network(
    home, runtime, client, monkeypatch
):
    monkeypatch.setattr(os, "getuid", lambda: 2**30 + os.getpid())  # spares this user's real runs
    (home / "run").mkdir()
    (home / "data").mkdir()
    job = Job(Experiment(nodes=2).resolved(), "name", RunFolder(home / "run"), home / "data", workers=1)
    containers = Containers(runtime, job)
    containers.start()
    network = containers.network
    first = leftovers(client, home / "run")
    guest = client.containers.run(runtime.setup.image, ["sleep", "600"], network=network, detach=True)
    try:
        Containers(runtime, job).start()
        second = leftovers(client, home / "run")
        assert len(first) == len(second) == 2
        assert {each["Id"] for each in first}.isdisjoint(each["Id"] for each in second)
        remove_project(client, network)
        assert leftovers(client, home / "run") == []
        assert not any(Path(each["Labels"][STAGE_LABEL]).exists() for each in first + second)
        assert client.api.inspect_container(guest.id)["State"]["Running"]
    finally:
        guest.remove(force=True)


def test_down_removes_the_containers_of_killed_commands_from_its_folder_alone(
    home, runtime, client, monkeypatch, capsys
):
    monkeypatch.setattr(os, "getuid", lambda: 2**30 + os.getpid())  # spares this user's real runs
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    mine, other = home / "mine", home / "other"
    started_in = {home / "scratch": mine, other / "orphan": other, mine / "in use": other}
    for folder in (home / "data", *started_in):
        folder.mkdir(parents=True)
    try:
        for folder, place in started_in.items():
            monkeypatch.chdir(place)
            job = Job(Experiment(nodes=2).resolved(), "name", RunFolder(folder), home / "data", 1)
            Containers(runtime, job).start()
        monkeypatch.chdir(mine)
        with locked(mine / "in use"):
            down()
        assert [len(leftovers(client, folder)) for folder in started_in] == [0, 2, 2]
        assert f"the containers of {other / 'orphan'}" in capsys.readouterr().out
    finally:
        for folder in started_in:
            remove_project(client, project_name(RunFolder(folder)))
