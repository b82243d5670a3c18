"""Starts a job's pods, and keeps the run folder a copy of their store's, so that the supervisor can watch it."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from rich.filesize import decimal

from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.kubernetes import Options
from gossiplab.runtimes.kubernetes.manifests import INDEX, STORE_PROGRAM, Manifests, Object
from gossiplab.runtimes.kubernetes.pods import ending, has_started, obstacle, obstacle_in
from gossiplab.runtimes.kubernetes.removal import note_attempt, noted_attempts, remove_attempt
from gossiplab.runtimes.kubernetes.render import render_manifests
from gossiplab.runtimes.runtime import Exit, Job, Runtime, Workers
from gossiplab_node.contract.names import STORE
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.store_layout import CHECKPOINTS, LEASE, LIVE, READY, RUN, is_manifest, is_result
from gossiplab_node.errors import InputError, RunError, WorkerLostError
from gossiplab_node.files import write_atomically
from gossiplab_node.sync.folder import File, LocalFolder, Stamp, read_file
from gossiplab_node.sync.mirror import Mirror
from gossiplab_node.sync.wire import RemoteFolder, UnreachableError, persist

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


class Pods(Workers):
    """The pods of one attempt. Heartbeats have a connection of their own, so that no download delays them."""

    def __init__(self, runtime: "KubernetesRuntime", job: Job) -> None:
        super().__init__(runtime, job)
        self._api, self._options = runtime.api, runtime.options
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


class KubernetesRuntime(Runtime):
    name, workers = "kubernetes", Pods
    dashboard = None
    why_no_dashboard = "the pods are annotated for the cluster's own Prometheus"
    options_key = OPTIONS_KEY
    render = staticmethod(render_manifests)
    find_leftovers = staticmethod(noted_attempts)

    def __init__(self, options: Options, notify: Callable[[str], object]) -> None:
        options.require_image()
        from gossiplab.runtimes.kubernetes.api import Api  # `render` and `down` work without the client

        self.api = Api(options.namespace)
        self.api.require_rights()
        super().__init__(replace(options, namespace=self.api.namespace), notify)

    def capacity(self) -> None:
        return None

    def close(self) -> None:
        self.api.close()

    @staticmethod
    def hand_over(folder: RunFolder, successor: Runtime) -> None:
        """A run that left its checkpoints on a claim would start from step 0 anywhere else."""
        claim = folder.read_summary().get(OPTIONS_KEY, {}).get("claim")
        keeps_claim = isinstance(successor.options, Options) and successor.options.claim == claim
        saved = [path.parent for path in folder.checkpoints.glob("*/manifest.json")]
        only_manifests = saved and not any(any(checkpoint.glob("*.safetensors")) for checkpoint in saved)
        if claim and not keeps_claim and only_manifests and not folder.is_trained():
            raise InputError(
                f"the run's checkpoints are on the volume claim `{claim}`. Go on with --runtime kubernetes "
                f"--claim {claim}, or delete {folder.checkpoints} to start from step 0"
            )
        for attempt in noted_attempts():
            if attempt.folder == folder.path:
                attempt.remove()
