"""Starts a job's pods, and keeps the run folder a copy of their store's, so that the supervisor can watch it."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal

from gossiplab.paths import state_folder
from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.kubernetes import Options
from gossiplab.runtimes.kubernetes.manifests import INDEX, LABEL, STORE_PROGRAM, Manifests, Object
from gossiplab.runtimes.runtime import KILLED, Exit, Job, Workers
from gossiplab_node.contract.names import STORE
from gossiplab_node.contract.store_layout import CHECKPOINTS, LEASE, LIVE, READY, RUN, is_manifest, is_result
from gossiplab_node.errors import RunError, WorkerLostError
from gossiplab_node.files import write_atomically
from gossiplab_node.sync.folder import File, LocalFolder, Stamp, read_file
from gossiplab_node.sync.mirror import Mirror
from gossiplab_node.sync.wire import RemoteFolder, UnreachableError, persist

if TYPE_CHECKING:
    from gossiplab.runtimes.kubernetes.api import Api

OPTIONS_KEY = "cluster"
CHECKPOINTS_KEY = "shelf"
"""Beside the options, a run's summary keeps under this key the name of its checkpoints' folder on a claim."""
DEFAULT_WAIT = 20
POLL_SECONDS = 1
SETTLING_SECONDS = 4
"""A pod may come a moment before its volumes."""
PARTING_SECONDS = 30
"""How long the newest checkpoint may take to download after Ctrl-C."""
UNATTENDED_SECONDS = 600
NOTABLE_BYTES = 20_000_000
GOING_SECONDS = 45
"""How long pods are waited for, since they hold quota and the claim. Those of a dead machine never go."""

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_STUCK = ("FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")


class Pods(Workers):
    """The pods of one attempt. Heartbeats have a connection of their own, so that no download delays them."""

    def __init__(self, runtime: Any, job: Job) -> None:
        super().__init__(runtime, job)
        self._api: Api = runtime.api
        self._options: Options = runtime.options
        recorded = {CHECKPOINTS_KEY: os.urandom(8).hex()} | job.folder.read_summary().get(OPTIONS_KEY, {})
        job.folder.update_summary(**{OPTIONS_KEY: recorded})
        self._manifests = Manifests(job, self._options, recorded[CHECKPOINTS_KEY])
        self._name, self._plan, self._store_pod = self._manifests.name, self._manifests.plan, ""
        self._own, self._live, self._bulk = LocalFolder(job.folder.path), self._store(RUN), self._store(RUN)
        self._heartbeats = Mirror(self._live, self._own, lambda name: name != LEASE, LIVE)
        self._results = Mirror(self._bulk, LocalFolder(job.folder.path, durable=True), self._is_downloaded)
        self._downloads = threading.Thread(target=self._download, daemon=True)
        self._stop_downloads = threading.Event()
        self._failure: Exception | None = None
        self._exits: dict[int, Exit] = {}
        self._next_poll = 0.0

    def _store(self, root: str) -> RemoteFolder:
        return RemoteFolder(lambda: self._api.execute(self._store_pod, STORE_PROGRAM), root)

    def _is_downloaded(self, name: str) -> bool:
        """Checkpoints on a claim stay there. Only their manifests are downloaded, to show the run's progress."""
        stays = self._options.claim and name.startswith(CHECKPOINTS) and not is_manifest(name)
        return is_result(name) and not stays

    def start(self) -> None:
        write_atomically(self.job.folder.plan, self._plan.model_dump_json())
        store, *others = self._manifests.objects(UNATTENDED_SECONDS + self._plan.abandonment)
        note_attempt(self._api, self._name, self.job.folder.path)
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
            self._await_pods(self._name, self.job.workers, has_started)
            self._at_store(lambda: home.write([File(READY, Stamp(0, 0), iter(()))]))
        self._downloads.start()
        self._await_pods(self._name, self.job.workers, lambda pod: pod["status"]["phase"] != "Pending")

    def _at_store(self, work: Callable[[], None]) -> None:
        """Does the work, and tries again after a broken connection for as long as the store's pod runs."""

        def attempt() -> None:
            try:
                work()
            except UnreachableError:
                pods = self._api.pods(f"job-name={self._name}-{STORE}")
                ended = ending(pods[0] if pods else None)
                if not ended:
                    raise
                if 0 < ended[0].status <= 128:
                    raise RunError(
                        f"the image {self._options.image} cannot run gossiplab: {ended[1]}"
                    ) from None
                raise WorkerLostError(0, "has lost the run's store, whose pod has ended") from None

        persist(attempt, self._plan.abandonment)

    def _upload(self, store: RemoteFolder) -> None:
        """Sends the run's inputs, except those that a claim holds already."""
        uploads = self._manifests.uploads
        held = {name: stamp.size for name, stamp in store.list().items()}
        sizes = {name: path.stat().st_size for name, path in uploads.items()}
        due = {name: size for name, size in sizes.items() if size != held.get(name)}
        if sum(due.values()) > NOTABLE_BYTES:
            self.runtime.notify(f"Sending {decimal(sum(due.values()))} to the cluster.")
        store.write(file for name in due for file in read_file(name, uploads[name]))
        self._results.assume_equal()

    def _await_pods(self, job: str, count: int, ready: Callable[[Object], bool]) -> list[Object]:
        """Waits until the Job has so many pods that are ready, or one has ended.

        The user is told of an obstacle, and it is an error if it lasts longer than `--wait`.
        """
        wait = DEFAULT_WAIT if self._options.wait is None else self._options.wait
        clear, told = time.monotonic(), False

        def look() -> tuple[list[Object], bool, str | None]:
            pods = self._api.pods(f"job-name={job}")
            late = [pod for pod in pods if not ready(pod)]
            if not (late or len(pods) < count) or self._has_changed(job):
                return pods, True, None
            about = job if len(pods) < count else late[0]["metadata"]["name"]
            cause = next(filter(None, map(obstacle, late)), None) or obstacle_in(self._api.events(about))
            return pods, False, cause

        while not self.job.cancel.wait(POLL_SECONDS / 2):
            pods, done, cause = persist(look, self._plan.abandonment)
            if done:
                return pods
            stuck = time.monotonic() - clear
            if not cause:
                clear = time.monotonic()
            elif stuck >= max(wait, SETTLING_SECONDS):
                raise RunError(cause)
            elif stuck >= SETTLING_SECONDS and not told:
                self.runtime.notify(f"Waiting up to {wait:g} s: {cause.splitlines()[0]}")
                told = True
        raise KeyboardInterrupt

    def _has_changed(self, job: str) -> bool:
        """Says whether any of the Job's pods has ended or is being deleted."""
        found = self._api.job(job)
        return not found or any(found["status"].get(key) for key in ("succeeded", "failed", "terminating"))

    def _download(self) -> None:
        rest = 0.0
        while not self._stop_downloads.wait(POLL_SECONDS + min(rest, 30)):
            start = time.monotonic()
            try:
                with suppress(UnreachableError):  # `exits` decides whether the store is lost
                    self._results.update()
            except Exception as error:  # such as a full disk
                self._failure = error
                return
            rest = time.monotonic() - start

    def exits(self) -> dict[int, Exit]:
        """Blocks while the cluster is out of reach, so that the supervisor blames no worker."""
        if self._failure:
            raise self._failure
        if not self._exits and time.monotonic() >= self._next_poll:
            self._at_store(self._poll)
            self._next_poll = time.monotonic() + POLL_SECONDS
        return self._exits

    def _poll(self) -> None:
        """Exchanges the lease for the heartbeats. An exit is noted only when the worker's files have arrived."""
        if self.job.cancel.is_set():
            raise KeyboardInterrupt
        endings = {}
        if self._has_changed(self._name):
            pods = {
                int(pod["metadata"]["annotations"][INDEX]): pod
                for pod in self._api.pods(f"job-name={self._name}")
            }
            found = {index: ending(pods.get(index)) for index in range(self.job.workers)}
            endings = {index: end for index, end in found.items() if end}
        self._live.write(self._own.read([LEASE]))
        self._heartbeats.update()
        if endings:
            self._drain()
        for worker, (exit, cause) in endings.items():
            add_to_log(self.job, worker, cause)
            self._exits[worker] = exit

    def _drain(self) -> None:
        self._stop_downloads.set()
        self._downloads.join()
        self._results.update()

    def stop(self) -> None:
        self._stop_downloads.set()
        self._results.deadline = time.monotonic() + PARTING_SECONDS
        try:
            self._api.delete_job(self._name)
            if self._downloads.ident and not self._failure:
                with suppress(UnreachableError):  # what has arrived is enough to go on from
                    if not self._exits:
                        self._drain()
                    if self.job.folder.read_summary()["status"] == "finished":
                        self._bulk.remove([CHECKPOINTS])
        finally:
            self._live.close()
            self._bulk.close()
            remove_attempt(self._api, self._name)


def note_file(name: str) -> Path:
    return state_folder() / "kubernetes" / f"{name}.json"


def note_attempt(api: "Api", name: str, folder: Path) -> None:
    """Notes an attempt in the state folder before it is made.

    So `gossiplab down` finds those of a killed command, and needs no cluster or client when there are none.
    """
    write_atomically(note_file(name), json.dumps({"api": api.whereabouts, "folder": str(folder)}))


def remove_attempt(api: "Api", name: str) -> None:
    api.delete_job(name)
    api.delete_job(f"{name}-{STORE}")  # the store's Job owns all other objects
    deadline = time.monotonic() + GOING_SECONDS
    while api.pods(f"{LABEL}={name}") and time.monotonic() < deadline:
        time.sleep(0.5)
    note_file(name).unlink(missing_ok=True)


def _states(pod: Object, state: str) -> Iterator[Object]:
    for kind in ("initContainerStatuses", "containerStatuses"):
        for container in pod["status"].get(kind, ()):
            if state in container["state"]:
                yield container["state"][state] | {"image": container["image"]}


def has_started(pod: Object) -> bool:
    """Says whether the pod has a machine, its volumes and its image."""
    return (
        any(_states(pod, "running")) or any(_states(pod, "terminated")) or pod["status"]["phase"] == "Failed"
    )


def obstacle(pod: Object) -> str | None:
    name = pod["metadata"]["name"]
    for condition in pod["status"].get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            cause = re.split(" no new claims| preemption:", condition["message"])[0]
            return (
                f"the pod {name} cannot be scheduled: {cause}\n"
                "Ask for less with --resources or --workers, or give the cluster longer with --wait"
            )
    for waiting in _states(pod, "waiting"):
        cause = waiting.get("message") or waiting.get("reason")
        if waiting.get("reason") in _NO_IMAGE:
            return f"the cluster cannot pull the image {waiting['image']}: {cause}"
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            return f"the pod {name} cannot start: {cause}"
    return None


def obstacle_in(events: list[Object]) -> str | None:
    """Returns an obstacle that only events tell of, such as a quota. It is gone once any event follows it."""
    if events:
        last = max(reversed(events), key=lambda event: event.get("lastTimestamp") or "")
        if last.get("reason") in _STUCK:
            about = last["involvedObject"]
            return f"the {about['kind']} {about['name']} cannot start: {last['message']}"
    return None


def ending(pod: Object | None) -> tuple[Exit, str] | None:
    """Returns the pod's exit and what Kubernetes knows of its cause, or None while it runs."""
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return Exit(KILLED), "Its pod was deleted."
    if pod["status"]["phase"] not in ("Succeeded", "Failed"):
        return None
    if pod["status"]["phase"] == "Succeeded":
        return Exit(0), ""
    last: Object = next((state for state in _states(pod, "terminated") if state["exitCode"]), {})
    words = filter(None, (pod["status"].get("message"), last.get("message")))
    return Exit(last.get("exitCode", KILLED), last.get("reason") == "OOMKilled"), "\n".join(words)
