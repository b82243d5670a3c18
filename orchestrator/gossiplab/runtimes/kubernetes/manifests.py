"""One attempt at a run, as Kubernetes objects. They share a name that no other attempt has.

Workers are an Indexed Job. A second Job is the store (`gossiplab_node.sync`), the only pod that mounts the claim.
gossiplab's own code reaches the pods in a ConfigMap, and all else through the store.
"""

import base64
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gossiplab.runtimes import containers
from gossiplab.runtimes.certificates import make_certificates
from gossiplab.runtimes.containers import GRPC_PORT, METRICS_PORT
from gossiplab.runtimes.kubernetes import PodOptions
from gossiplab.runtimes.runtime import Job
from gossiplab_node.contract.names import STORE, key_files, worker_name
from gossiplab_node.contract.plan import default_patience
from gossiplab_node.contract.prepared import FORMAT
from gossiplab_node.contract.store_layout import CHECKPOINTS, DATA, FILES, RUN, is_result
from gossiplab_node.errors import InputError
from gossiplab_node.sync.folder import LocalFolder

Object = dict[str, Any]

LABEL = "gossiplab/attempt"
INDEX = "batch.kubernetes.io/job-completion-index"
HOME = Path("/run/gossiplab/home")
STORE_PROGRAM = ["python3", "-m", "gossiplab_node.sync.server", str(HOME)]
MOST_PODS = 1200
"""A Secret holds 1 MiB, and a pod's key and certificate take 800 bytes of it."""
PATIENCE = 30

_CONFIG, _SECRET, _KEYS = (HOME.with_name(name) for name in ("config", "secret", "keys"))
_USER = 65534


class Manifests:
    def __init__(self, job: Job, options: PodOptions, checkpoints_id: str) -> None:
        """`checkpoints_id` names the folder of the run's checkpoints on a claim."""
        if job.workers > MOST_PODS:
            raise InputError(f"a run has at most {MOST_PODS:,} pods; pack its nodes with --workers")
        self._job, self._options, self._checkpoints_id = job, options, checkpoints_id
        self.mounts = {f"{FILES}/{n}": path for n, path in enumerate(containers.user_files(job))}
        """The user's files and folders, by their names in the store. Pods see each at its own path."""
        self.uploads = dict(_files(DATA, job.data))
        """Every file that the store must hold before the workers start, by its name there."""
        for name, path in self.mounts.items():
            self.uploads.update(_files(name, path))
        for name in filter(is_result, LocalFolder(job.folder.path).list()):
            self.uploads[f"{RUN}/{name}"] = job.folder.path / name
        self.name = name = f"gossiplab-{os.urandom(5).hex()}"
        self.plan = job.plan(
            "kubernetes",
            (f"{name}-{worker}.{name}:{GRPC_PORT}" for worker in range(job.workers)),
            folder=HOME / RUN,
            data=HOME / DATA,
            certificates=_KEYS,
            listen=f"[::]:{GRPC_PORT}",
            store=f"{STORE}.{name}:{GRPC_PORT}",
            metrics_host="0.0.0.0",
            metrics_port=METRICS_PORT,
            patience=default_patience(1, PATIENCE),
        )

    def objects(self, unattended: float | None) -> list[Object]:
        """Returns the objects, with the store first and the workers last.

        With `unattended`, the store is deleted once no orchestrator has been connected for so many seconds.
        """
        keys = make_certificates([STORE, *map(worker_name, range(self._job.workers))])
        code = {"code.zip": _code_archive()}
        pods = {"matchLabels": {LABEL: self.name}}
        dns = [{"port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]
        policy = {
            "podSelector": pods,
            "policyTypes": ["Ingress", "Egress"],
            "ingress": [{"from": [{"podSelector": pods}]}, {"ports": [{"port": METRICS_PORT}]}],
            "egress": [{"to": [{"podSelector": pods}]}, {"ports": dns}],
        }
        service = {"clusterIP": "None", "selector": {LABEL: self.name}, "publishNotReadyAddresses": True}
        plan = {"plan.json": self.plan.model_dump_json()}
        return [
            self._store(unattended),
            self._object("networking.k8s.io/v1", "NetworkPolicy", spec=policy),
            self._object("v1", "ConfigMap", immutable=True, data=plan, binaryData=_encoded(code)),
            self._object("v1", "Secret", immutable=True, data=_encoded(keys)),
            self._object("v1", "Service", spec=service),
            # An orchestrator makes the workers once the store is up. Without one, they may come long before it.
            self._workers(self.plan.abandonment if unattended else self.plan.start_up_patience),
        ]

    def _object(self, version: str, kind: str, suffix: str = "", **content: Any) -> Object:
        metadata = {
            "name": self.name + suffix,
            "labels": {LABEL: self.name, "app.kubernetes.io/managed-by": "gossiplab"},
            "annotations": {"gossiplab/run": self._job.name},
        }
        if self._options.namespace:
            metadata["namespace"] = self._options.namespace
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}

    def _store(self, unattended: float | None) -> Object:
        command = [*STORE_PROGRAM, str(_SECRET), str(GRPC_PORT), str(unattended or "inf")]
        volumes, mounts = [self._secret(key_files(STORE))], [_mount("secret", _SECRET)]
        if self._options.claim:
            volumes.append({"name": "claim", "persistentVolumeClaim": {"claimName": self._options.claim}})
            mounts += [
                _mount("claim", HOME / DATA, subPath=f"gossiplab/data-{FORMAT}/{self._job.data.name}"),
                _mount(
                    "claim", HOME / RUN / CHECKPOINTS, subPath=f"gossiplab/checkpoints/{self._checkpoints_id}"
                ),
            ]
        # Without this mount, the container runtime would make the folder as root, to mount the claim inside it.
        mounts.insert(0, _mount("home", HOME / RUN, subPath=RUN))
        resources = {
            "requests": {"cpu": "100m", "memory": "128Mi"},
            "limits": {"cpu": "2", "memory": f"{512 + 2 * self._job.workers}Mi"},
        }
        container = self._container(STORE, command, mounts, resources)
        template = self._pod(volumes, containers=[container], hostname=STORE)
        spec = {"backoffLimit": 0, "template": template}
        if unattended:
            spec["ttlSecondsAfterFinished"] = 30
        return self._object("batch/v1", "Job", f"-{STORE}", spec=spec)

    def _workers(self, store_seconds: float) -> Object:
        def command(action: str, *more: object) -> list[str]:
            program = ["python3", "-m", "gossiplab_node.sync.pod", action]
            return [*program, str(_CONFIG / "plan.json"), "$(WORKER)", *map(str, more)]

        resources, keys = self._resources(), _mount("keys", _KEYS)
        secret = _mount("secret", _SECRET)
        fetch = self._container("fetch", command("fetch", _SECRET, store_seconds), [keys, secret], resources)
        own = [_mount("home", path, subPath=name, readOnly=True) for name, path in self.mounts.items()]
        worker: Object = self._container("worker", command("run"), [keys, *own], resources) | {
            "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
            "readinessProbe": {
                "exec": {"command": containers.PROBE},
                "periodSeconds": containers.PROBE_PERIOD,
                "timeoutSeconds": 20,
            },
        }
        for container in (fetch, worker):
            index = {"fieldRef": {"fieldPath": f"metadata.annotations['{INDEX}']"}}
            container["env"].append({"name": "WORKER", "valueFrom": index})
        volumes = [self._secret(), {"name": "keys", "emptyDir": {"medium": "Memory"}}]
        template = self._pod(volumes, initContainers=[fetch], containers=[worker])
        template["metadata"]["annotations"] = {
            "prometheus.io/scrape": "true",
            "prometheus.io/port": str(METRICS_PORT),
        }
        spec = {
            "completionMode": "Indexed",
            "completions": self._job.workers,
            "parallelism": self._job.workers,
            # One pod cannot start again alone: all must go back to the same checkpoint.
            "backoffLimitPerIndex": 0,
            "template": template,
        }
        return self._object("batch/v1", "Job", spec=spec)

    def _resources(self) -> Object:
        """What is asked for is also the limit, except for the CPU: a worker's threads are its limit."""
        nodes, train = containers.node_limits(self._job), self._job.experiment.train
        if len(set(nodes)) > 1:
            raise InputError(
                "the topology's `resources` differ between nodes, but a run's pods are all alike"
            )
        cpus, memory = max(containers.worker_limits(nodes, self._job.workers))
        asked = self._options.requests()
        limits = {name: amount for name, amount in asked.items() if name != "cpu"}
        if train.device == "cuda" and not any("/" in name for name in asked):
            limits["nvidia.com/gpu"] = "1"
        limits |= {name: str(amount) for name, amount in (("cpu", cpus), ("memory", memory)) if amount}
        return {"requests": {"cpu": str(train.threads), "memory": "1Gi"} | asked | limits, "limits": limits}

    def _secret(self, files: tuple[str, ...] = ()) -> Object:
        items = {"items": [{"key": file, "path": file} for file in files]} if files else {}
        return {"name": "secret", "secret": {"secretName": self.name, "defaultMode": 0o440, **items}}

    def _container(self, name: str, command: list[str], mounts: list[Object], resources: Object) -> Object:
        return {
            "name": name,
            "image": self._options.require_image(),
            "command": command,
            "env": [{"name": "PYTHONPATH", "value": f"{_CONFIG / 'code.zip'}:/opt/libraries"}],
            "resources": resources,
            "volumeMounts": [
                _mount("config", _CONFIG),
                _mount("home", HOME),
                _mount("tmp", Path("/tmp")),
                *mounts,
            ],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
        }

    def _pod(self, volumes: list[Object], **spec: Any) -> Object:
        disks: list[Object] = [{"name": name, "emptyDir": {}} for name in ("home", "tmp")]
        spec |= {
            "volumes": [{"name": "config", "configMap": {"name": self.name}}, *disks, *volumes],
            "subdomain": self.name,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 2,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
        return {"metadata": {"labels": {LABEL: self.name}}, "spec": spec}


def _mount(volume: str, path: Path, **options: Any) -> Object:
    return {"name": volume, "mountPath": str(path), **options}


def _encoded(files: dict[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def _code_archive() -> bytes:
    """Zips gossiplab's own code, so that pods run this very version whatever the image's age."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, code in containers.node_package():
            archive.writestr(name, code)
    return content.getvalue()


def _files(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.relative_to(path).parts:
            yield (name / file.relative_to(path)).as_posix(), file
