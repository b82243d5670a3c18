"""start.sh against a stand-in for kubectl. tests/cluster runs it on a real cluster."""

import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from gossiplab.cli.app import app
from gossiplab.runtimes.kubernetes.manifests import HOME

KUBECTL = """#!/bin/bash
case $1 in
    get) echo Complete ;;
    delete) touch "$STORE/deleted" ;;
    exec) while [ "$1" != -- ]; do shift; done; shift; exec "${@//$POD_HOME/$STORE}" ;;
esac
"""


@pytest.mark.parametrize(("status", "exit_status"), [("finished", 0), ("interrupted", 1)])
def test_the_script_leaves_nothing_on_a_claim_and_keeps_a_failed_runs_checkpoints(
    tmp_path, status, exit_status
):
    out, store, kubectl = tmp_path / "out", tmp_path / "store", tmp_path / "kubectl"
    options = ["--runtime", "kubernetes", "--image", "i", "--claim", "c", "--out", str(out)]
    assert CliRunner().invoke(app, ["render", "quickstart", *options]).exit_code == 0
    (out / "run" / "summary.json").write_text(json.dumps({"status": status}))  # it goes there and back
    (saved := store / "run" / "checkpoints" / "step-1").mkdir(parents=True)
    (saved / "manifest.json").touch()
    kubectl.write_text(KUBECTL)
    kubectl.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "STORE": str(store), "POD_HOME": str(HOME)}

    assert subprocess.run(out / "start.sh", env=variables).returncode == exit_status
    assert {path.name for path in store.iterdir()} == {"data", "run", "ready", "deleted"}
    assert not saved.exists()
    assert (out / "run" / "checkpoints" / "step-1" / "manifest.json").exists() == (status != "finished")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--runtime", "kubernetes"], "needs --image"),
        (["--claim", "c"], "--claim is for --runtime kubernetes"),
    ],
)
def test_bad_options_leave_no_folder(tmp_path, options, message):
    result = CliRunner().invoke(app, ["render", "quickstart", *options, "--out", str(tmp_path / "out")])
    assert message in str(result.exception)
    assert not (tmp_path / "out").exists()
