import base64
import io
import json
import zipfile

import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runtimes.kubernetes import Options
from gossiplab.runtimes.kubernetes.manifests import MOST_PODS, Manifests
from gossiplab.runtimes.runtime import Job
from gossiplab_node.errors import InputError


@pytest.fixture
def make(tmp_path_factory):
    def make(config=None, workers=2, **options):
        experiment = load_experiment({"nodes": 4} | (config or {})).experiment
        folder = create_run(experiment, tmp_path_factory.mktemp("run"))
        job = Job(experiment, "name", folder, prepare(experiment), workers)
        return Manifests(job, Options("image", **options), "checkpoints")

    return make


def pod_specs(manifests):
    store, *_, workers = manifests.objects(None)
    return store["spec"]["template"]["spec"], workers["spec"]["template"]["spec"]


def test_the_users_code_sees_no_secret_no_claim_and_no_token(make):
    store, workers = pod_specs(make(claim="mine"))
    kinds = {volume.pop("name"): next(iter(volume)) for volume in workers["volumes"]}
    [container] = workers["containers"]

    assert {kinds[mount["name"]] for mount in container["volumeMounts"]} == {"configMap", "emptyDir"}
    assert set(kinds.values()) == {"configMap", "emptyDir", "secret"}
    assert workers["automountServiceAccountToken"] is store["automountServiceAccountToken"] is False
    assert {"claimName": "mine"} in [volume.get("persistentVolumeClaim") for volume in store["volumes"]]


@pytest.mark.parametrize(
    ("config", "resources", "requests", "limits"),
    [
        ({"train": {"threads": 2}}, None, {"cpu": "2", "memory": "1Gi"}, {}),
        ({}, "cpu=250m, memory=4Gi", {"cpu": "250m", "memory": "4Gi"}, {"memory": "4Gi"}),
        ({"train": {"device": "cuda"}}, None, {"nvidia.com/gpu": "1"}, {"nvidia.com/gpu": "1"}),
        ({"train": {"device": "cuda"}}, "amd.com/gpu=1", {"amd.com/gpu": "1"}, {"amd.com/gpu": "1"}),
        (
            {"topology": {"kind": "ring", "resources": [{"cpus": 0.25, "memory": "1GB"}]}},
            None,
            {"cpu": "0.5", "memory": "2000000000"},
            {"cpu": "0.5", "memory": "2000000000"},
        ),
    ],
)
def test_what_a_pod_asks_for(make, config, resources, requests, limits):
    [container] = pod_specs(make(config, resources=resources))[1]["containers"]
    assert container["resources"]["requests"].items() >= requests.items()
    assert container["resources"]["limits"] == limits


def test_limits_that_pods_cannot_keep_are_refused(make):
    with pytest.raises(InputError, match="differ between nodes"):
        make({"topology": {"kind": "ring", "resources": [{"node": 0, "cpus": 0.5}]}}).objects(None)


def test_the_copy_of_the_code_and_the_users_files_go_through_the_store(make, tmp_path, monkeypatch):
    (tmp_path / "my.py").write_text("def loss(outputs, labels): ...")
    (tmp_path / "weights").write_bytes(b"1")
    monkeypatch.setenv("GOSSIPLAB_MOUNT", str(tmp_path / "weights"))
    manifests = make({"train": {"loss": f"{tmp_path}/my.py:loss"}})
    [config] = [body for body in manifests.objects(None) if body["kind"] == "ConfigMap"]
    archived = zipfile.ZipFile(io.BytesIO(base64.b64decode(config["binaryData"]["code.zip"]))).namelist()

    assert manifests.mounts == {"files/0": tmp_path / "my.py", "files/1": tmp_path / "weights"}
    assert {"run/code/index.json", "run/code/0/my.py"} <= manifests.uploads.keys()
    assert {"files/1", "data/x_train.npy", "run/summary.json"} <= manifests.uploads.keys()
    assert "gossiplab_node/algorithms/sparq.py" in archived


def test_the_most_pods_fit_in_a_secret_and_more_are_refused(make):
    config = {"nodes": MOST_PODS + 1, "data": {"partition": "iid"}}
    [secret] = [body for body in make(config, MOST_PODS).objects(None) if body["kind"] == "Secret"]
    assert sum(len(base64.b64decode(file)) for file in secret["data"].values()) < 1 << 20
    assert len(json.dumps(secret)) < 3 << 20  # the API server's limit on a request
    with pytest.raises(InputError, match="--workers"):
        make(config, MOST_PODS + 1)


@pytest.mark.parametrize(("unattended", "seconds"), [(600, 90), (None, 910)])
def test_pods_wait_longer_for_a_store_that_is_made_together_with_them(make, monkeypatch, unattended, seconds):
    monkeypatch.delenv("GOSSIPLAB_PATIENCE", raising=False)
    [fetch] = make().objects(unattended)[-1]["spec"]["template"]["spec"]["initContainers"]
    assert float(fetch["command"][-1]) == seconds
