"""What fails before a cluster answers. tests/cluster has the rest."""

import socket
import subprocess
import sys

import pytest
import yaml

import gossiplab
from gossiplab.cli.down import down
from gossiplab.runs.folder import locked
from gossiplab.runtimes import remove_leftovers
from gossiplab.runtimes.kubernetes.api import Api
from gossiplab.runtimes.kubernetes.removal import note_attempt, noted_attempts, remove_noted
from gossiplab_node.contract.runfolder import RunFolder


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
    assert list(remove_noted(tmp_path / "another run")) == []
    [trouble] = remove_noted()
    assert trouble.endswith("kubectl --context mine --namespace session delete job gossiplab-1-store")
    assert list(noted_attempts()) == []


def test_the_pods_of_a_run_are_removed_only_once_its_command_has_gone(tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    note_attempt(Api(None), "gossiplab-1", tmp_path)
    with locked(tmp_path):
        down()
    assert f"the pods of {tmp_path}" in capsys.readouterr().out
    with pytest.raises(gossiplab.RunError, match="delete job gossiplab-1-store"):
        down()

    note_attempt(Api(None), "gossiplab-2", tmp_path)
    remove_leftovers(RunFolder(tmp_path), "kubernetes")
    assert "delete job gossiplab-2-store" in caplog.text
