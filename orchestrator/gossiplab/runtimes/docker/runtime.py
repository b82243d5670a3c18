"""Starts a job's workers with Compose, and follows and removes them through the engine's API."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import docker

from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.docker import RenderOptions, engine
from gossiplab.runtimes.docker.compose import (
    PROJECT_LABEL,
    ContainerSetup,
    has_gpu,
    project_name,
    write_project,
)
from gossiplab.runtimes.docker.image import ensure_image
from gossiplab.runtimes.docker.removal import find_projects, new_stage, remove_project, remove_run
from gossiplab.runtimes.runtime import KILLED, DashboardKind, Exit, Job, Machine, Runtime, Workers, count_gpus
from gossiplab_node.contract.names import worker_name
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError

POLL_SECONDS = 0.5
MOST_RUNS = 16
"""Each run has a network, and an engine's default address pools hold about 30."""


class Containers(Workers):
    def __init__(self, runtime: "DockerRuntime", job: Job) -> None:
        super().__init__(runtime, job)
        self._client = runtime.client
        self.network = self._project = project_name(job.folder)
        self._exits: dict[int, Exit] = {}
        self._next_poll = 0.0

    def start(self) -> None:
        remove_project(self._client, self._project)
        file = write_project(self.job, self.runtime.setup, new_stage(self.job.folder))
        engine.compose_up(file, self._project)

    def exits(self) -> dict[int, Exit]:
        if time.monotonic() >= self._next_poll:
            with engine.explained("list the workers"):
                self._poll()
            self._next_poll = time.monotonic() + POLL_SECONDS
        return dict(self._exits)

    def stop(self) -> None:
        remove_run(self.job.folder, self._client)

    def _poll(self) -> None:
        running = self._client.api.containers(filters={"label": f"{PROJECT_LABEL}={self._project}"})
        alive = {container["Labels"]["com.docker.compose.service"] for container in running}  # paused too
        for worker in range(self.job.workers):
            if worker not in self._exits and worker_name(worker) not in alive:
                self._exits[worker] = self._exit(worker)

    def _exit(self, worker: int) -> Exit:
        container = f"{self._project}-{worker_name(worker)}"
        try:
            state = self._client.api.inspect_container(container)["State"]
            output = self._client.api.logs(container, tail=200) if state["ExitCode"] else b""
        except docker.errors.APIError:
            return Exit(KILLED)  # it has been removed, or is being removed
        add_to_log(self.job, worker, output.decode(errors="replace"))
        return Exit(state["ExitCode"], out_of_memory=state["OOMKilled"])


class DockerRuntime(Runtime):
    name, workers = "docker", Containers
    dashboard = DashboardKind.COMPOSE
    why_unavailable = staticmethod(engine.why_unavailable)
    find_leftovers = staticmethod(find_projects)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        reason = self.why_unavailable()
        if reason:
            raise RunError(f"cannot run in Docker: {reason}")
        self.client = engine.engine()
        with engine.explained("describe itself"):
            info = self.client.info()
        self.setup = ContainerSetup.of(ensure_image(self.client, gpu=has_gpu(info)), info)

    def capacity(self) -> Machine:
        return Machine(self.setup.cpus, max(1, count_gpus()) if self.setup.gpu else 0, MOST_RUNS)

    def close(self) -> None:
        self.client.close()

    @staticmethod
    def render(job: Job, out: Path, options: RenderOptions) -> str:
        write_project(job, _setup_for(options.image) if options.image else _setup_with_new_image(), out)
        program, *rest = "docker", "compose"
        with suppress(RunError):  # the files may be for another machine
            program, *rest = engine.compose_command()
        return " ".join([Path(program).name, *rest, "up"])

    @staticmethod
    def hand_over(folder: RunFolder, successor: Runtime) -> None:
        remove_run(folder)


def _setup_for(image: str) -> ContainerSetup:
    """Returns the setup for this machine's engine or, if none answers, for an ordinary one without a GPU."""
    with suppress(RunError), engine.connected("describe itself", engine.PROBE_SECONDS) as client:
        return ContainerSetup.of(image, client.info())
    return ContainerSetup.of(image, {})


def _setup_with_new_image() -> ContainerSetup:
    try:
        with closing(DockerRuntime()) as runtime:
            return runtime.setup
    except RunError as error:
        raise RunError(f"{error}\nWith --image NAME, the files are written without building one.") from None
