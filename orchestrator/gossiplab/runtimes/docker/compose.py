"""Renders a job as a compose project: a service for each worker, on one private network."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from gossiplab.runtimes import containers
from gossiplab.runtimes.certificates import write_certificates
from gossiplab.runtimes.containers import GRPC_PORT, METRICS_PORT, PlainDumper, user_files
from gossiplab.runtimes.runtime import Job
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

# When root starts a run, its containers get this uid. It is not `nobody`, which daemons share.
UNPRIVILEGED = 61953


@dataclass(frozen=True)
class ContainerSetup:
    """What a compose file depends on besides its job: the image, the engine's abilities, and the workers' user."""

    image: str
    user: tuple[int, int]
    """The uid and gid inside the containers."""
    cpus: int
    gpu: bool = False
    remaps_users: bool = False

    @classmethod
    def of(cls, image: str, info: dict[str, Any]) -> Self:
        """Returns the setup for an engine, given its description of itself, `docker info`."""
        security = info.get("SecurityOptions") or ()
        if "name=rootless" in security:
            user = (0, 0)  # the only uid that a rootless engine maps to the user, and no more than the user
        elif os.getuid() == 0:
            user = (UNPRIVILEGED, UNPRIVILEGED)
        else:
            user = (os.getuid(), os.getgid())
        cpus = info.get("NCPU") or os.cpu_count() or 1
        return cls(image, user, cpus, gpu=has_gpu(info), remaps_users="name=userns" in security)

    def give_to_containers(self, path: Path) -> None:
        """Lets the containers own a file or folder. That is needed only when root started them."""
        if self.user[0] == UNPRIVILEGED:
            _chown(_tree(path.resolve()), *self.user)

    def readable(self, path: Path, spare: Path) -> Path:
        """Returns `path` or, if the containers may not read it, their own copy of it at `spare`."""
        if self.user[0] != UNPRIVILEGED or all(map(_open_to_all, _tree(path))):
            return path
        spare.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, spare)
        self.give_to_containers(spare)
        return spare


def give_back_to_user(path: Path) -> None:
    """Undoes `give_to_containers`. The folder itself goes last, so a second call finishes one that was killed."""
    if os.getuid() == 0 and path.exists() and path.stat().st_uid == UNPRIVILEGED:
        _chown(reversed(list(_tree(path.resolve()))), os.getuid(), os.getgid())


def has_gpu(info: dict[str, Any]) -> bool:
    return "nvidia" in (info.get("Runtimes") or ())


def _tree(path: Path) -> Iterator[Path]:
    yield path
    yield from path.rglob("*")


def _chown(entries: Iterable[Path], uid: int, gid: int) -> None:
    for entry in entries:
        os.chown(entry, uid, gid, follow_symlinks=False)


def _open_to_all(path: Path) -> bool:
    needed = stat.S_IROTH | stat.S_IXOTH if path.is_dir() else stat.S_IROTH
    return path.stat().st_mode & needed == needed


def project_name(folder: RunFolder) -> str:
    """Returns a name that differs for each user and run folder. The project's network has it too."""
    return f"gossiplab-{os.getuid()}-{hashlib.sha256(bytes(folder.path.resolve())).hexdigest()[:12]}"


def write_project(job: Job, setup: ContainerSetup, stage: Path) -> Path:
    """Writes the plan to the run folder, and the keys and the compose file, which it returns, to `stage`."""
    plan = job.plan(
        "docker",
        (f"{worker_name(worker)}:{GRPC_PORT}" for worker in range(job.workers)),
        folder=_RUN.path,
        data=_DATA / job.data.name,
        certificates=_CERTIFICATES,
        metrics_host="0.0.0.0",
        metrics_port=METRICS_PORT,
    )
    private = stage / "private"
    private.mkdir(mode=0o700)
    keys = private / "keys"
    keys.mkdir()
    write_certificates(keys, job.workers)
    setup.give_to_containers(keys)

    volumes = [_mount(job.folder.path, _RUN.path, read_only=False)]
    inputs = {plan.data: job.data} | {path: path for path in user_files(job)}
    for number, (target, source) in enumerate(inputs.items()):
        volumes.append(_mount(setup.readable(source, private / "inputs" / str(number)), target))

    project = project_name(job.folder)
    labels = {
        USER_LABEL: str(os.getuid()),
        PROJECT_LABEL: project,
        STAGE_LABEL: _literal(stage.resolve()),
        FOLDER_LABEL: _literal(job.folder.path.resolve()),
    }
    shared = _shared_settings(plan, setup) | {"labels": labels}
    services = {}
    for worker, limits in enumerate(containers.worker_limits(containers.node_limits(job), job.workers)):
        own_keys = key_files(worker_name(worker))
        services[worker_name(worker)] = {
            "container_name": f"{project}-{worker_name(worker)}",
            "command": ["python3", "-m", "gossiplab_node", str(_RUN.plan), str(worker)],
            "volumes": volumes + [_mount(keys / name, _CERTIFICATES / name) for name in own_keys],
            **_limits(limits, setup),
            **shared,
        }
    network = {"name": project, "internal": True, "labels": labels}

    file = stage / "docker-compose.yml"
    content = {"networks": {"default": network}, "services": services}
    write_atomically(file, yaml.dump(content, Dumper=PlainDumper, sort_keys=False, allow_unicode=True))
    job.folder.live.mkdir(exist_ok=True)
    write_atomically(job.folder.plan, plan.model_dump_json())
    setup.give_to_containers(job.folder.path)
    return file


def _shared_settings(plan: Plan, setup: ContainerSetup) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "image": _literal(setup.image),
        "user": "{}:{}".format(*setup.user),
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "stop_grace_period": "2s",
        "healthcheck": {
            "test": ["CMD", *containers.PROBE],
            "interval": f"{containers.PROBE_PERIOD}s",
            "timeout": "20s",
            "start_period": "5m",
        },
    }
    if setup.remaps_users:
        settings["userns_mode"] = "host"  # or the results would belong to a subordinate uid
    if setup.gpu and plan.experiment.train.device != "cpu":
        gpus = {"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}
        settings["deploy"] = {"resources": {"reservations": {"devices": [gpus]}}}
        settings["environment"] = ["CUDA_VISIBLE_DEVICES"]  # passed on, if the user has set it
    return settings


def _limits(limits: Limits, setup: ContainerSetup) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if limits.cpus:
        settings["cpus"] = min(limits.cpus, setup.cpus)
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
