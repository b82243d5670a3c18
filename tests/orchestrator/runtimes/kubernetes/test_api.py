"""What fails before a cluster answers. tests/cluster has the rest."""

import socket
import subprocess
import sys

import pytest
import yaml

import gossiplab
from gossiplab.cli.status import down
from gossiplab.configfile import load_experiment
from gossiplab.runs.display import Display
from gossiplab.runs.folder import create_run, locked, prepare
from gossiplab.runtimes.kubernetes import Options
from gossiplab.runtimes.kubernetes.api import Api
from gossiplab.runtimes.kubernetes.pods import note_attempt
from gossiplab.runtimes.kubernetes.runtime import KubernetesRuntime
from gossiplab.runtimes.runtime import Runtime
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.files import write_atomically


@pytest.fixture(autouse=True)
def kubeconfig(tmp_path, monkeypatch):
    """Of a cluster on a port of ours that takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        content = {
            "current-context": "mine",
            "clusters": [
                {"name": "c", "cluster": {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}}
            ],
            "contexts": [{"name": "mine", "context": {"cluster": "c", "user": "u", "namespace": "session"}}],
            "users": [{"name": "u", "user": {"token": "none"}}],
        }
        (file := tmp_path / "kubeconfig").write_text(yaml.dump(content))
        monkeypatch.setenv("KUBECONFIG", str(file))
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        yield file


def run(tmp_path, **options):
    try:
        gossiplab.run("quickstart", out=tmp_path / "run", **{"runtime": "kubernetes", "image": "i"} | options)
    finally:
        assert not (tmp_path / "run").exists()


def test_the_namespace_is_the_contexts_unless_one_is_given():
    assert (Api(None).namespace, Api("other").namespace) == ("session", "other")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": None}, "Kubernetes needs --image"),
        ({"runtime": "local"}, "--image is for --runtime kubernetes"),
        ({"resources": "cpu:2"}, "--resources must be like"),
        ({"imgae": "i"}, "`imgae` is neither an argument nor an option"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    with pytest.raises(gossiplab.InputError, match=message):
        run(tmp_path, **options)


def test_a_cluster_that_does_not_answer_is_named(tmp_path):
    with pytest.raises(gossiplab.RunError, match=r"cannot reach Kubernetes at https://127\.0\.0\.1.*refused"):
        run(tmp_path)


@pytest.mark.parametrize("content", [None, "", "a: [", "clusters: []"])
def test_a_kubeconfig_that_is_missing_or_broken_is_named(tmp_path, kubeconfig, content):
    kubeconfig.unlink() if content is None else kubeconfig.write_text(content)
    with pytest.raises(gossiplab.RunError, match=f"cannot use the kubeconfig {kubeconfig}"):
        run(tmp_path)


def test_without_the_client_the_extra_is_named():
    code = "import sys; sys.modules['kubernetes'] = None; from gossiplab.cli.app import main; main()"
    command = [sys.executable, "-c", code, "run", "quickstart", "--runtime", "kubernetes", "--image", "i"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (
        1,
        "Error: Kubernetes needs its client: pip install 'gossiplab[kubernetes]'\n",
    )


def test_what_cannot_be_removed_is_told_once_with_the_command_for_it(tmp_path):
    note_attempt(Api(None), "gossiplab-1", tmp_path)
    KubernetesRuntime.hand_over(run_folder(tmp_path / "another run"), Runtime())
    with pytest.raises(
        gossiplab.RunError, match=r"--context mine --namespace session delete job gossiplab-1-store$"
    ):
        KubernetesRuntime.hand_over(run_folder(tmp_path), Runtime())
    assert list(KubernetesRuntime.find_leftovers()) == []


def test_the_pods_of_a_run_are_removed_only_once_its_command_has_gone(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    note_attempt(Api(None), "gossiplab-1", tmp_path)
    with locked(tmp_path):
        down()
    assert f"the pods of {tmp_path}" in capsys.readouterr().out
    with pytest.raises(gossiplab.RunError, match="delete job gossiplab-1-store"):
        down()


def test_a_run_goes_on_elsewhere_though_its_cluster_is_gone(tmp_path, session, caplog):
    experiment = load_experiment("quickstart", ["nodes=2", "train.steps=2"]).experiment
    folder = create_run(experiment, tmp_path / "run")
    folder.update_summary(runtime="kubernetes")
    note_attempt(Api(None), "gossiplab-2", folder.path)

    session.run(experiment, prepare(experiment), folder, 1, Display(quiet=True))

    assert "delete job gossiplab-2-store" in caplog.text
    assert folder.read_summary()["status"] == "finished"


def test_checkpoints_on_a_claim_are_not_given_up_in_silence(tmp_path):
    folder = run_folder(tmp_path, cluster={"image": "old", "claim": "mine", "shelf": "1"})
    KubernetesRuntime.hand_over(folder, Runtime())
    write_atomically(folder.checkpoint(5) / "manifest.json", "")
    KubernetesRuntime.hand_over(folder, Runtime(Options(claim="mine")))
    for elsewhere in (Runtime(), Runtime(Options(claim="other"))):
        with pytest.raises(gossiplab.InputError, match="on the volume claim `mine`"):
            KubernetesRuntime.hand_over(folder, elsewhere)
    folder.checkpoint_file(5, 0).touch()  # the run has since gone on without the claim
    KubernetesRuntime.hand_over(folder, Runtime())


def run_folder(path, **summary):
    folder = RunFolder(path)
    folder.update_summary(runtime="kubernetes", **summary)
    return folder
