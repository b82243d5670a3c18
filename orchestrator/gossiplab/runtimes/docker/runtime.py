"""Starts a job's workers with Compose, and follows and removes them through the engine's API."""

import shutil
import subprocess
import time
from pathlib import Path

import docker

from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.docker.compose import PROJECT_LABEL, project_name, write_project
from gossiplab.runtimes.docker.engine import compose_command, engine, explained, why_unavailable
from gossiplab.runtimes.docker.host import Host, has_gpu, take_back
from gossiplab.runtimes.docker.image import ensure_image
from gossiplab.runtimes.docker.removal import new_stage, remove_project
from gossiplab.runtimes.runtime import KILLED, Exit, Job
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.names import worker_name
from gossiplab_node.errors import RunError

POLL_SECONDS = 0.5


class DockerRuntime:
    name = "docker"

    def __init__(self) -> None:
        if reason := why_unavailable():
            raise RunError(reason)
        self._client = engine()
        with explained("describe itself"):
            info = self._client.info()
        self.host = Host.of(ensure_image(self._client, gpu=has_gpu(info)), info)

    def default_workers(self, experiment: Experiment) -> int:
        return experiment.nodes

    def start(self, job: Job) -> "Containers":
        remove_project(self._client, project_name(job.folder))
        containers = Containers(self._client, self.host, job)
        try:
            containers.start()
        except BaseException:
            containers.stop()
            raise
        return containers

    def close(self) -> None:
        self._client.close()


class Containers:
    """The workers of one attempt."""

    def __init__(self, client: docker.DockerClient, host: Host, job: Job) -> None:
        self._client = client
        self._host = host
        self._job = job
        self._project = project_name(job.folder)
        self._stage = new_stage(job.folder)
        self._exits: dict[int, Exit] = {}
        self._next_poll = 0.0
        self.network: str | None = self._project

    def start(self) -> None:
        _compose_up(write_project(self._job, self._host, self._stage), self._project)

    def exits(self) -> dict[int, Exit]:
        if time.monotonic() >= self._next_poll:
            with explained("list the workers"):
                self._poll()
            self._next_poll = time.monotonic() + POLL_SECONDS
        return dict(self._exits)

    def stop(self) -> None:
        try:
            remove_project(self._client, self._project)
        finally:
            shutil.rmtree(self._stage, ignore_errors=True)
            take_back(self._job.folder.path)

    def _poll(self) -> None:
        running = self._client.api.containers(filters={"label": f"{PROJECT_LABEL}={self._project}"})
        alive = {container["Labels"]["com.docker.compose.service"] for container in running}  # paused too
        for worker in range(self._job.workers):
            if worker not in self._exits and worker_name(worker) not in alive:
                self._exits[worker] = self._exit(worker)

    def _exit(self, worker: int) -> Exit:
        container = f"{self._project}-{worker_name(worker)}"
        try:
            state = self._client.api.inspect_container(container)["State"]
            output = self._client.api.logs(container, tail=200) if state["ExitCode"] else b""
        except docker.errors.APIError:
            return Exit(KILLED)  # it has been removed, or is being removed
        add_to_log(self._job, worker, output.decode(errors="replace"))
        return Exit(state["ExitCode"], out_of_memory=state["OOMKilled"])


def _compose_up(file: Path, project: str) -> None:
    command = [*compose_command(), "--project-name", project, "--file", str(file), "up", "--detach"]
    # Ctrl-C must not reach Compose: the engine would finish creating containers after they were looked for.
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as compose:
        try:
            output, _ = compose.communicate()
        except BaseException:
            compose.communicate()
            raise
    if compose.returncode:
        last_lines = "\n".join(output.splitlines()[-8:])
        raise RunError(f"Compose could not start the workers:\n{last_lines}")
