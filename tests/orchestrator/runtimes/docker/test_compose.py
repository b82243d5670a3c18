import stat

import pytest
import yaml

from gossiplab.runtimes.docker.compose import ContainerSetup, project_name, write_project
from gossiplab.runtimes.runtime import Job
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder


@pytest.fixture
def render(tmp_path):
    def render(settings, workers=4, gpu=False):
        experiment = Experiment.model_validate({"nodes": 4} | settings).resolved()
        for name in ("run", "data", "stage"):
            (tmp_path / name).mkdir()
        job = Job(experiment, "name", RunFolder(tmp_path / "run"), tmp_path / "data", workers)
        file = write_project(job, ContainerSetup("image", (1000, 1000), cpus=2, gpu=gpu), tmp_path / "stage")
        return yaml.safe_load(file.read_bytes())

    return render


def test_a_worker_gets_its_own_key_and_writes_only_the_run_folder(render, tmp_path):
    project = render({})

    plan = Plan.model_validate_json(RunFolder(tmp_path / "run").plan.read_bytes())
    assert [address.partition(":")[0] for address in plan.addresses] == list(project["services"])
    for name, service in project["services"].items():
        mounts = service["volumes"]
        keys = [mount["target"] for mount in mounts if mount["source"].endswith(".key")]
        assert keys == [f"{plan.certificates}/{name}.key"]
        assert [mount["source"] for mount in mounts if not mount["read_only"]] == [str(tmp_path / "run")]
        assert "ports" not in service
    assert stat.S_IMODE((tmp_path / "stage" / "private").stat().st_mode) == 0o700
    assert not list((tmp_path / "run").rglob("*.key"))


@pytest.mark.parametrize(
    ("gpu", "device", "reserved"), [(True, "auto", True), (True, "cpu", False), (False, "auto", False)]
)
def test_gpu_reservations(render, gpu, device, reserved):
    service = render({"train": {"device": device}}, gpu=gpu)["services"]["worker-0"]
    assert ("deploy" in service) == reserved


def test_a_worker_gets_the_sum_of_its_nodes_limits(render):
    resources = [{"cpus": 0.25}, {"node": [0, 1, 2], "memory": "1GiB"}, {"node": 3, "cpus": 64}]
    first, second = render({"topology": {"kind": "ring", "resources": resources}}, 2)["services"].values()
    assert (first["cpus"], first["mem_limit"]) == (0.5, 2 << 30)
    assert (second["cpus"], second.get("mem_limit")) == (2, None)


def test_folders_of_one_name_are_different_projects(tmp_path):
    assert project_name(RunFolder(tmp_path / "a" / "run")) != project_name(RunFolder(tmp_path / "b" / "run"))
