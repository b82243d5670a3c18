"""Renders a job as a compose project: a service for each worker, on one private network."""

import hashlib
import os
from pathlib import Path
from typing import Any

import yaml

from gossiplab.runtimes.certificates import write_certificates
from gossiplab.runtimes.containers import (
    GRPC_PORT,
    METRICS_PORT,
    PROBE,
    PROBE_PERIOD,
    PlainDumper,
    node_limits,
    worker_limits,
)
from gossiplab.runtimes.docker.host import Host
from gossiplab.runtimes.runtime import Job
from gossiplab.runtimes.user_files import user_files
from gossiplab_node.contract.names import key_files, worker_name
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.files import write_atomically
from gossiplab_node.topology.graph import Limits

USER_LABEL = "gossiplab.workers.user"
PROJECT_LABEL = "gossiplab.workers.project"
STAGE_LABEL = "gossiplab.workers.stage"
FOLDER_LABEL = "gossiplab.workers.folder"

_RUN = RunFolder(Path("/run/gossiplab/folder"))
_DATA = Path("/run/gossiplab/data")
_CERTIFICATES = Path("/run/gossiplab/certificates")


def project_name(folder: RunFolder) -> str:
    """Differs for each user and run folder, and names the project's network too."""
    return f"gossiplab-{os.getuid()}-{hashlib.sha256(bytes(folder.path.resolve())).hexdigest()[:12]}"


def write_project(job: Job, host: Host, stage: Path) -> Path:
    """Writes the plan to the run folder, and the keys and the compose file, which it returns, to `stage`."""
    plan = Plan(
        experiment=job.experiment,
        name=job.name,
        runtime="docker",
        folder=_RUN.path,
        data=_DATA / job.data.name,
        addresses=tuple(f"{worker_name(worker)}:{GRPC_PORT}" for worker in range(job.workers)),
        certificates=_CERTIFICATES,
        metrics_host="0.0.0.0",
        metrics_port=METRICS_PORT,
    )
    private = stage / "private"
    private.mkdir(mode=0o700)
    keys = private / "keys"
    keys.mkdir()
    write_certificates(keys, job.workers)
    host.lend(keys)

    volumes = [_mount(job.folder.path, _RUN.path, read_only=False)]
    inputs = {plan.data: job.data} | {path: path for path in user_files(job)}
    for number, (target, source) in enumerate(inputs.items()):
        volumes.append(_mount(host.readable(source, private / "inputs" / str(number)), target))

    project = project_name(job.folder)
    labels = {
        USER_LABEL: str(os.getuid()),
        PROJECT_LABEL: project,
        STAGE_LABEL: _literal(stage.resolve()),
        FOLDER_LABEL: _literal(job.folder.path.resolve()),
    }
    shared = _shared_settings(plan, host) | {"labels": labels}
    services = {}
    for worker, limits in enumerate(worker_limits(node_limits(job), job.workers)):
        own_keys = key_files(worker_name(worker))
        services[worker_name(worker)] = {
            "container_name": f"{project}-{worker_name(worker)}",
            "command": ["python3", "-m", "gossiplab_node", str(_RUN.plan), str(worker)],
            "volumes": volumes + [_mount(keys / name, _CERTIFICATES / name) for name in own_keys],
            **_limits(limits, host),
            **shared,
        }
    network = {"name": project, "internal": True, "labels": labels}

    file = stage / "docker-compose.yml"
    content = {"networks": {"default": network}, "services": services}
    write_atomically(file, yaml.dump(content, Dumper=PlainDumper, sort_keys=False, allow_unicode=True))
    job.folder.live.mkdir(exist_ok=True)
    write_atomically(job.folder.plan, plan.model_dump_json())
    host.lend(job.folder.path)
    return file


def _shared_settings(plan: Plan, host: Host) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "image": _literal(host.image),
        "user": "{}:{}".format(*host.user),
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "stop_grace_period": "2s",
        "healthcheck": {
            "test": ["CMD", *PROBE],
            "interval": f"{PROBE_PERIOD}s",
            "timeout": "20s",
            "start_period": "5m",
        },
    }
    if host.remaps_users:
        settings["userns_mode"] = "host"  # or the results would belong to a subordinate uid
    if host.gpu and plan.experiment.train.device != "cpu":
        gpus = {"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}
        settings["deploy"] = {"resources": {"reservations": {"devices": [gpus]}}}
        settings["environment"] = ["CUDA_VISIBLE_DEVICES"]  # passed on, if the user has set it
    return settings


def _limits(limits: Limits, host: Host) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if limits.cpus:
        settings["cpus"] = min(limits.cpus, host.cpus)
    if limits.memory:
        settings["mem_limit"] = settings["memswap_limit"] = limits.memory
    return settings


def _mount(source: Path, target: Path, *, read_only: bool = True) -> dict[str, Any]:
    return {
        "type": "bind",
        "source": _literal(source.resolve()),
        "target": _literal(target),
        "read_only": read_only,
        # With a bind option, Compose does not join the paths with colons, which they may hold themselves.
        "bind": {"propagation": "rprivate"},
    }


def _literal(text: str | Path) -> str:
    """Compose would replace `$name` with an environment variable."""
    return str(text).replace("$", "$$")
