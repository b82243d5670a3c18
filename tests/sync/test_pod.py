"""Real workers with no disk in common, started as their pods start them."""

import shutil
import socket
import subprocess
import sys

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder

CONFIG = {
    "nodes": 3,
    "model": "mlp",
    "train": {"steps": 30},
    "checkpoint": {"every": 5},
    "pruning": {
        "strategies": ["gup"],
        "percents": [50],
        "recovery": ["finetune"],
        "finetune": {"steps": 2, "save": "all"},
    },
}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_pod_that_cannot_reach_the_store_ends_and_names_it(make_keys, tmp_path):
    (keys := tmp_path / "own").mkdir()
    plan = Plan(
        experiment=load_experiment({}).experiment,
        name="run",
        runtime="kubernetes",
        folder=tmp_path / "run",
        data=tmp_path / "data",
        certificates=keys,
        addresses=(free_address(),),
        store=free_address(),
    )
    (file := tmp_path / "plan.json").write_text(plan.model_dump_json())
    program = [sys.executable, "-m", "gossiplab_node.sync.pod", "fetch", file, "0"]
    ended = subprocess.run([*program, make_keys("all"), "1"], capture_output=True, text=True)

    assert ended.returncode == 1
    assert ended.stderr.endswith(f"refused\nPods must be able to look up and reach {plan.store}\n")


def test_the_store_ends_with_what_a_shared_folder_would_hold(store, run, tmp_path):
    (loss := tmp_path / "my.py").write_text("from torch.nn.functional import cross_entropy as loss")
    experiment = load_experiment(CONFIG, [f"train.loss={loss}:loss"]).experiment
    folder = create_run(experiment, store.home / "run")
    local = run(CONFIG, f"train.loss={loss}:loss")
    loss.unlink()  # pods have only what the store gives them
    shutil.copytree(prepare(experiment), store.home / "data")
    (store.home / "ready").touch()
    shared = {"name": "run", "runtime": "kubernetes", "store": store.address, "patience": 120}
    addresses, pods = (free_address(), free_address()), []
    try:
        for worker in range(2):
            (keys := (disk := tmp_path / f"disk-{worker}") / "keys").mkdir(parents=True)
            places = {"folder": disk / "run", "data": disk / "data", "certificates": keys}
            plan = Plan(experiment=experiment, addresses=addresses, **places, **shared)
            (file := disk / "plan.json").write_text(plan.model_dump_json())
            program = ["env", f"TMPDIR={disk}", sys.executable, "-m", "gossiplab_node.sync.pod"]
            subprocess.run([*program, "fetch", file, str(worker), store.keys, "60"], check=True)
            pods.append(subprocess.Popen([*program, "run", file, str(worker)]))
        assert [pod.wait() for pod in pods] == [0, 0]
    finally:
        for pod in pods:
            pod.terminate()

    assert folder.read_summary()["status"] == "finished"
    assert [folder.model(node).read_bytes() for node in range(3)] == local.model_files()
    assert len(list(folder.path.glob("pruning/gup-*/*.compact"))) == 3
    assert (
        folder.table("pruning").read_text().count("finetune,")
        == local.folder.table("pruning").read_text().count("finetune,")
        > 3
    )
    assert {path.name: len(list(path.iterdir())) for path in folder.checkpoints.iterdir()} == {
        "step-20": 4,
        "step-25": 4,
    }
    assert "hosts nodes 1 to 2" in folder.log(1).read_text()
    assert folder.heartbeat(1).exists()
    assert {path.name for path in keys.iterdir()} == {"ca.pem", "worker-1.key", "worker-1.pem"}
    assert not RunFolder(disk / "run").checkpoints.exists()
