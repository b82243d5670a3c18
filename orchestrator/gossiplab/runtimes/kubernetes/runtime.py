"""Starts a job's pods, and keeps the run folder a copy of their store's, so that the supervisor can watch it."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from rich.filesize import decimal

from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.kubernetes.api import Api
from gossiplab.runtimes.kubernetes.cluster import DEFAULT_WAIT, Cluster
from gossiplab.runtimes.kubernetes.manifests import INDEX, STORE_PROGRAM, Manifests, Object
from gossiplab.runtimes.kubernetes.pods import ending, has_started, obstacle, obstacle_in
from gossiplab.runtimes.kubernetes.removal import note_attempt, remove_attempt, remove_noted
from gossiplab.runtimes.runtime import Exit, Job
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.names import STORE
from gossiplab_node.contract.store_layout import CHECKPOINTS, LEASE, LIVE, READY, RUN, is_manifest, is_result
from gossiplab_node.errors import RunError, WorkerLostError
from gossiplab_node.files import write_atomically
from gossiplab_node.sync.folder import File, LocalFolder, Stamp, read_file
from gossiplab_node.sync.mirror import Mirror
from gossiplab_node.sync.wire import RemoteFolder, UnreachableError, persist

POLL_SECONDS = 1
SETTLING_SECONDS = 4
"""A pod may come a moment before its volumes."""
PARTING_SECONDS = 30
"""How long the newest checkpoint may take to come home after Ctrl-C."""
UNATTENDED_SECONDS = 600
NOTABLE_BYTES = 20_000_000


class KubernetesRuntime:
    name = "kubernetes"

    def __init__(self, cluster: Cluster, notify: Callable[[str], object]) -> None:
        cluster.require_image()
        self._api, self._notify = Api(cluster.namespace), notify
        self._api.require_rights()
        self._cluster = replace(cluster, namespace=self._api.namespace)

    def default_workers(self, experiment: Experiment) -> int:
        return experiment.nodes

    def start(self, job: Job) -> "Pods":
        for trouble in remove_noted(job.folder.path):
            self._notify(trouble)
        pods = Pods(self._api, self._cluster, job, self._notify)
        try:
            pods.start()
        except BaseException:
            pods.stop()
            raise
        return pods

    def close(self) -> None:
        self._api.close()


class Pods:
    """The workers of one attempt. Signs of life have a connection of their own, so no download delays them."""

    network: str | None = None

    def __init__(self, api: Api, cluster: Cluster, job: Job, notify: Callable[[str], object]) -> None:
        self._api, self._cluster, self._job, self._notify = api, cluster, job, notify
        shelf = job.folder.read_summary().get("cluster", {}).get("shelf") or os.urandom(8).hex()
        job.folder.update_summary(cluster=cluster.given() | {"shelf": shelf})
        self._manifests = Manifests(job, cluster, shelf)
        self._name, self._plan, self._store_pod = self._manifests.name, self._manifests.plan, ""
        self._own, self._live, self._bulk = LocalFolder(job.folder.path), self._store(RUN), self._store(RUN)
        self._signs = Mirror(self._live, self._own, lambda name: name != LEASE, LIVE)
        self._results = Mirror(self._bulk, LocalFolder(job.folder.path, durable=True), self._comes_home)
        self._downloads = threading.Thread(target=self._download, daemon=True)
        self._quiet, self._failure = threading.Event(), list[Exception]()
        self._exits: dict[int, Exit] = {}
        self._next_poll = 0.0

    def _store(self, root: str) -> RemoteFolder:
        return RemoteFolder(lambda: self._api.execute(self._store_pod, STORE_PROGRAM), root)

    def _comes_home(self, name: str) -> bool:
        """Of the checkpoints on a claim only the manifests do, which show the run's progress."""
        stays = self._cluster.claim and name.startswith(CHECKPOINTS) and not is_manifest(name)
        return is_result(name) and not stays

    def start(self) -> None:
        write_atomically(self._job.folder.plan, self._plan.model_dump_json())
        store, *others = self._manifests.objects(UNATTENDED_SECONDS + self._plan.abandonment)
        note_attempt(self._api, self._name, self._job.folder.path)
        made = self._api.create(store)["metadata"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": made["name"], "uid": made["uid"]}
        for body in others:
            body["metadata"]["ownerReferences"] = [owner]
        for body in others[:-1]:
            self._api.create(body)
        for pod in self._await_pods(made["name"], 1, has_started):
            self._store_pod = pod["metadata"]["name"]
        with closing(self._store("")) as home:
            self._at_store(lambda: self._upload(home))
            self._api.create(others[-1])
            # No worker begins to count another's silence before all have their image.
            self._await_pods(self._name, self._job.workers, has_started)
            self._at_store(lambda: home.write([File(READY, Stamp(0, 0), iter(()))]))
        self._downloads.start()
        self._await_pods(self._name, self._job.workers, lambda pod: pod["status"]["phase"] != "Pending")

    def _at_store(self, work: Callable[[], None]) -> None:
        """Outlasts a broken connection, but not the store."""

        def attempt() -> None:
            try:
                work()
            except UnreachableError:
                if not (ended := ending(next(iter(self._api.pods(f"job-name={self._name}-{STORE}")), None))):
                    raise
                if 0 < ended[0].status <= 128:
                    raise RunError(
                        f"the image {self._cluster.image} cannot run gossiplab: {ended[1]}"
                    ) from None
                raise WorkerLostError(0, "has lost the run's store, whose pod has ended") from None

        persist(attempt, self._plan.abandonment)

    def _upload(self, store: RemoteFolder) -> None:
        """What a claim holds already is not sent again."""
        uploads = self._manifests.inputs.uploads
        held = {name: stamp.size for name, stamp in store.list().items()}
        due = {name: size for name in uploads if (size := uploads[name].stat().st_size) != held.get(name)}
        if sum(due.values()) > NOTABLE_BYTES:
            self._notify(f"Sending {decimal(sum(due.values()))} to the cluster.")
        store.write(file for name in due for file in read_file(name, uploads[name]))
        self._results.assume_equal()

    def _await_pods(self, job: str, count: int, ready: Callable[[Object], bool]) -> list[Object]:
        """Returns early if a pod has ended. An obstacle is told, and is an error if it lasts."""
        wait = DEFAULT_WAIT if self._cluster.wait is None else self._cluster.wait
        clear, told = time.monotonic(), False

        def look() -> tuple[list[Object], bool, str | None]:
            pods = self._api.pods(f"job-name={job}")
            late = [pod for pod in pods if not ready(pod)]
            if not (late or len(pods) < count) or self._has_changed(job):
                return pods, True, None
            about = job if len(pods) < count else late[0]["metadata"]["name"]
            cause = next(filter(None, map(obstacle, late)), None) or obstacle_in(self._api.events(about))
            return pods, False, cause

        while not self._job.cancel.wait(POLL_SECONDS / 2):
            pods, done, cause = persist(look, self._plan.abandonment)
            if done:
                return pods
            if not cause:
                clear = time.monotonic()
            elif (stuck := time.monotonic() - clear) >= max(wait, SETTLING_SECONDS):
                raise RunError(cause)
            elif stuck >= SETTLING_SECONDS and not told:
                self._notify(f"Waiting up to {wait:g} s: {cause.splitlines()[0]}")
                told = True
        raise KeyboardInterrupt

    def _has_changed(self, job: str) -> bool:
        """Whether any of its pods has ended or is being deleted."""
        found = self._api.job(job)
        return not found or any(found["status"].get(key) for key in ("succeeded", "failed", "terminating"))

    def _download(self) -> None:
        rest = 0.0
        while not self._quiet.wait(POLL_SECONDS + min(rest, 30)):
            start = time.monotonic()
            try:
                with suppress(UnreachableError):  # `exits` judges that
                    self._results.update()
            except Exception as error:  # such as a full disk
                self._failure.append(error)
                return
            rest = time.monotonic() - start

    def exits(self) -> dict[int, Exit]:
        """Blocks while the cluster is out of reach, so that the supervisor blames no worker."""
        if self._failure:
            raise self._failure[0]
        if not self._exits and time.monotonic() >= self._next_poll:
            self._at_store(self._poll)
            self._next_poll = time.monotonic() + POLL_SECONDS
        return self._exits

    def _poll(self) -> None:
        """An exit is told only when all that the worker left has arrived."""
        if self._job.cancel.is_set():
            raise KeyboardInterrupt
        endings = {}
        if self._has_changed(self._name):
            pods = {
                int(pod["metadata"]["annotations"][INDEX]): pod
                for pod in self._api.pods(f"job-name={self._name}")
            }
            endings = {index: end for index in range(self._job.workers) if (end := ending(pods.get(index)))}
        self._live.write(self._own.read([LEASE]))
        self._signs.update()
        if endings:
            self._drain()
        for worker, (exit, words) in endings.items():
            add_to_log(self._job, worker, words)
            self._exits[worker] = exit

    def _drain(self) -> None:
        self._quiet.set()
        self._downloads.join()
        self._results.update()

    def stop(self) -> None:
        self._quiet.set()
        self._results.deadline = time.monotonic() + PARTING_SECONDS
        try:
            self._api.delete_job(self._name)
            if self._downloads.ident and not self._failure:
                with suppress(UnreachableError):  # what has arrived is enough to go on from
                    if not self._exits:
                        self._drain()
                    if self._job.folder.read_summary()["status"] == "finished":
                        self._bulk.remove([CHECKPOINTS])
        finally:
            self._live.close()
            self._bulk.close()
            remove_attempt(self._api, self._name)
