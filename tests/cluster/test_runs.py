"""Real runs, as a user with rights in one namespace. `make test-kubernetes` provides the cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

import gossiplab
from gossiplab.runtimes.kubernetes.manifests import HOME
from gossiplab.runtimes.kubernetes.runtime import KubernetesRuntime
from gossiplab_node.contract.runfolder import RunFolder

pytestmark = pytest.mark.timeout(400)

IMAGE, SMALL = os.environ["WORKER_IMAGE"], "cpu=100m"
ON_CLUSTER = ["--runtime", "kubernetes", "--image", IMAGE, "--resources", SMALL]
SPARQ = ["quickstart", "algorithm=sparq", "train.steps=1000", "checkpoint.every=100"]
SLOWLY = "link.delay=100ms"
"""Leaves the time to disturb a run, and changes no weight."""


def kubectl(*arguments, text=None):
    command = ["kubectl", "--kubeconfig", os.environ["ADMIN_KUBECONFIG"], *arguments]
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE, text=True).stdout


def leftovers():
    kinds = "jobs,pods,configmaps,secrets,services,networkpolicies"
    return kubectl("get", kinds, "--selector", "gossiplab/attempt", "--output", "name").split()


def until(condition, process=None):
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        time.sleep(0.5)


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "XDG_STATE_HOME", str(tmp_path / "state")
    )  # or `down` would interrupt pytest's own session
    yield
    jobs = [name for name in leftovers() if name.startswith("job")]
    if jobs:
        kubectl("delete", *jobs)
    until(lambda: not leftovers())
    assert (jobs, list(KubernetesRuntime.find_leftovers())) == ([], [])


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "gossiplab", *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()


def finish(process, status=0):
    output = process.communicate()[0]
    assert process.returncode == status, output
    return output


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "run")


@pytest.fixture
def under_way(start, folder):
    """A run whose first checkpoint has reached this machine."""

    def under_way(*arguments):
        process = start("run", *SPARQ, SLOWLY, *ON_CLUSTER, "--out", folder.path, *arguments)
        until(lambda: any(folder.checkpoints.glob("*/manifest.json")), process)
        return process

    return under_way


def models(folder):
    return [folder.model(node).read_bytes() for node in range(folder.read_summary()["nodes"])]


def assert_went_on(folder, undisturbed):
    assert "going on from the checkpoint" in folder.log(0).read_text()
    assert models(folder) == undisturbed.model_files()
    assert folder.read_summary()["bytes_sent"] == undisturbed.summary["bytes_sent"]


def test_eight_pods_give_the_local_runtimes_weights_and_an_ordinary_run_folder(start, folder, run):
    output = finish(start("run", *SPARQ, *ON_CLUSTER, "--out", folder.path))
    local = run(*SPARQ)

    assert "on 8 nodes (kubernetes runtime)" in output
    assert (folder.read_summary()["workers"], folder.read_summary().get("restarts")) == (8, None)
    assert models(folder) == local.model_files()
    assert folder.table("links").read_text() == local.folder.table("links").read_text()
    assert type(local)(folder, None).untimed("metrics") == local.untimed("metrics")
    here, there = ({path.name for path in each.path.iterdir()} for each in (local.folder, folder))
    assert there == here | {"report.html"}


def test_they_do_so_too_after_a_pod_is_deleted(under_way, folder, run):
    process = under_way()
    kubectl("delete", "pod", "--selector", "batch.kubernetes.io/job-completion-index=5", "--wait=false")

    assert "Worker 5 " in finish(process)
    assert folder.read_summary()["restarts"] == 1
    assert_went_on(folder, run(*SPARQ))


def test_a_run_outlives_a_broken_connection_and_then_its_store(under_way, folder, run):
    process = under_way("--workers", 2)
    [store] = [name for name in leftovers() if name.startswith("pod/") and "-store-" in name]
    hang_up = "import psutil; [each.kill() for each in psutil.process_iter() if each.cmdline()[-1:] == [%r]]"
    kubectl("exec", store, "--", "python3", "-c", hang_up % str(HOME))
    seen = set(folder.checkpoints.glob("*/manifest.json"))
    until(lambda: set(folder.checkpoints.glob("*/manifest.json")) - seen, process)
    kubectl("delete", store, "--wait=false")

    assert "lost the run's store" in finish(process)
    assert folder.read_summary()["restarts"] == 1
    assert_went_on(folder, run(*SPARQ))


def test_down_removes_a_killed_commands_pods_and_the_run_goes_on_anywhere(
    under_way, start, folder, run, monkeypatch
):
    process = under_way("--workers", 2)
    assert finish(start("status", folder.path)).startswith("running")
    until(folder.log(1).exists)
    assert "hosts nodes 4 to 7" in finish(start("logs", folder.path))
    process.kill()
    process.wait()
    assert leftovers()

    monkeypatch.setenv("DOCKER_HOST", f"unix://{folder.path}/none")  # spares the developer's containers
    finish(start("down"))
    assert not any(name.startswith(("pod/", "job")) for name in leftovers())
    finish(start("resume", folder.path, "--runtime", "local"))
    assert_went_on(folder, run(*SPARQ))


def test_a_killed_commands_objects_go_by_themselves(folder):
    code = (
        "import gossiplab.runtimes.kubernetes.pods as p; p.UNATTENDED_SECONDS = 0; import gossiplab.__main__"
    )
    arguments = ["run", *SPARQ, SLOWLY, *ON_CLUSTER, "--workers", "1", "--out", folder.path]
    with subprocess.Popen(
        [sys.executable, "-c", code, *arguments], env=os.environ | {"GOSSIPLAB_PATIENCE": "10"}
    ) as process:
        until(folder.heartbeat(0).exists, process)
        process.kill()
    assert len(leftovers()) == 8
    until(lambda: not leftovers())
    [attempt] = KubernetesRuntime.find_leftovers()
    attempt.remove()


def test_a_claim_keeps_the_data_and_the_checkpoints(under_way, start, folder, run):
    claim = Path(json.loads(kubectl("get", "pv/saved", "--output", "json"))["spec"]["hostPath"]["path"])
    process = under_way("--workers", 2, "--claim", "saved")
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    [data] = claim.rglob("x_train.npy")
    sent = data.stat().st_mtime_ns

    assert any(claim.rglob("node-7.safetensors"))
    assert not any(folder.path.rglob("*.safetensors"))
    assert "on the volume claim `saved`" in finish(start("resume", folder.path, "--runtime", "local"), 2)
    finish(start("resume", folder.path))
    assert_went_on(folder, run(*SPARQ))
    assert folder.read_summary()["workers"] == 2
    assert not any(claim.rglob("*.safetensors"))
    assert data.stat().st_mtime_ns == sent


def test_a_sweep_from_python_with_the_users_data_code_and_files(tmp_path, monkeypatch):
    x = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
    y = (x[:, 0] > 0).astype(int)
    np.savez(tmp_path / "mine.npz", x_train=x[:300], y_train=y[:300], x_test=x[300:], y_test=y[300:])
    (tmp_path / "tables").mkdir(mode=0o700)
    (tmp_path / "tables" / "width").write_text("5")
    (tmp_path / "sizes.py").write_text(f"WIDTH = int(open('{tmp_path}/tables/width').read())")
    (tmp_path / "my.py").write_text(
        "from sizes import WIDTH\nfrom torch import nn\n"
        "def build(shape, classes):\n"
        "    return nn.Sequential(nn.Linear(shape[0], WIDTH), nn.ReLU(), nn.Linear(WIDTH, classes))\n"
    )
    monkeypatch.setenv("GOSSIPLAB_MOUNT", str(tmp_path / "tables"))
    monkeypatch.chdir(tmp_path)
    config = {"nodes": 2, "model": "my.py:build", "data": "mine.npz", "train": {"steps": 50}}

    gossiplab.sweep(config, {"seed": [0, 1]}, runtime="local", out="here")
    there = gossiplab.sweep(
        config, {"seed": [0, 1]}, runtime="kubernetes", image=IMAGE, resources=SMALL, jobs=2, out="there"
    )

    assert list(there.runs.runtime) == ["kubernetes"] * 2
    files = [path.relative_to(tmp_path / "here") for path in tmp_path.glob("here/*/models/*")]
    assert len(files) == 4
    assert all(Path("there", file).read_bytes() == Path("here", file).read_bytes() for file in files)


def test_an_error_in_the_users_code_comes_with_its_traceback(start, folder, tmp_path):
    (tmp_path / "my.py").write_text("def loss(outputs, labels):\n    raise KeyError('mine')\n")
    arguments = ["quickstart", "nodes=2", f"train.loss={tmp_path}/my.py:loss", "--out", folder.path]
    output = finish(start("run", *arguments, *ON_CLUSTER), 1)
    assert "raised KeyError: 'mine'" in output
    assert f'{tmp_path}/my.py", line 2' in output


def test_rendered_manifests_run_with_kubectl_alone(start, tmp_path, run):
    finish(start("render", *SPARQ, *ON_CLUSTER, "--workers", 2, "--out", tmp_path / "out"))
    subprocess.run(
        tmp_path / "out" / "start.sh",
        check=True,
        env=os.environ | {"KUBECONFIG": os.environ["ADMIN_KUBECONFIG"]},
    )
    assert models(RunFolder(tmp_path / "out" / "run")) == run(*SPARQ).model_files()
    finish(start("report", tmp_path / "out" / "run"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--resources", "cpu=1000"], "cannot be scheduled: 0/1 nodes are available: 1 Insufficient cpu"),
        (["--resources", f"{SMALL},memory=100Mi"], "ran out of memory"),
        (["--image", "gossiplab-cluster:pause"], "the image gossiplab-cluster:pause cannot run gossiplab"),
        (["--claim", "none"], 'persistentvolumeclaim "none" not found'),
        (["--image", "registry.invalid/none:1"], "cannot pull the image registry.invalid/none:1"),
        (
            ["--namespace", "default"],
            "in the namespace `default` you lack the rights to create jobs, get jobs",
        ),
    ],
)
def test_what_keeps_pods_from_running_is_named(start, folder, options, message):
    arguments = ["quickstart", "nodes=2", "--out", folder.path, *ON_CLUSTER, "--wait", 5, *options]
    assert message in finish(start("run", *arguments), 1).partition("Error: ")[2]


def test_a_quota_is_named(start, folder):
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "few"},
        "spec": {"hard": {"pods": 2}},
    }
    kubectl("create", "--filename", "-", text=yaml.dump(quota))
    try:
        until(lambda: "used:" in kubectl("get", "quota/few", "--output", "yaml"))
        output = finish(start("run", "quickstart", "--out", folder.path, *ON_CLUSTER, "--wait", 5), 1)
    finally:
        kubectl("delete", "quota/few")
    assert "exceeded quota: few" in output.partition("Error: ")[2]
