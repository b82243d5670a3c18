"""Starts a job's workers with Compose, and follows and removes them through the engine's API.

Containers, networks and keys are found by their labels, so that those of a killed command are removed too.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound

from gossiplab.runtimes.containers import add_to_log
from gossiplab.runtimes.docker import RenderOptions, compose, engine
from gossiplab.runtimes.docker.image import ensure_image
from gossiplab.runtimes.runtime import KILLED, DashboardKind, Exit, Job, Leftover, Machine, Runtime, Workers
from gossiplab_node.contract.names import worker_name
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError

POLL_SECONDS = 0.5
MOST_RUNS = 16
"""Each run has a network, and an engine's default address pools hold about 30."""

_STAGE_PREFIX = "gossiplab-stage-"
_STARTED_IN = "started-in"
_CONFLICT = 409


class Containers(Workers):
    def __init__(self, runtime: "DockerRuntime", job: Job) -> None:
        super().__init__(runtime, job)
        self._client = runtime.client
        self.network = self._project = compose.project_name(job.folder)
        self._exits: dict[int, Exit] = {}
        self._next_poll = 0.0

    def start(self) -> None:
        remove_project(self._client, self._project)
        file = compose.write_project(self.job, self.runtime.setup, new_stage(self.job.folder))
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
        running = self._client.api.containers(filters={"label": f"{compose.PROJECT_LABEL}={self._project}"})
        alive = {container["Labels"]["com.docker.compose.service"] for container in running}  # paused too
        for worker in range(self.job.workers):
            if worker not in self._exits and worker_name(worker) not in alive:
                self._exits[worker] = self._exit(worker)

    def _exit(self, worker: int) -> Exit:
        container = f"{self._project}-{worker_name(worker)}"
        try:
            state = self._client.api.inspect_container(container)["State"]
            output = self._client.api.logs(container, tail=200) if state["ExitCode"] else b""
        except APIError:
            return Exit(KILLED)  # it has been removed, or is being removed
        add_to_log(self.job, worker, output.decode(errors="replace"))
        return Exit(state["ExitCode"], out_of_memory=state["OOMKilled"])


class DockerRuntime(Runtime):
    name, workers = "docker", Containers
    dashboard = DashboardKind.COMPOSE
    why_unavailable = staticmethod(engine.why_unavailable)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        reason = self.why_unavailable()
        if reason:
            raise RunError(f"cannot run in Docker: {reason}")
        self.client = engine.engine()
        with engine.explained("describe itself"):
            info = self.client.info()
        self.setup = compose.ContainerSetup.of(ensure_image(self.client, gpu=compose.has_gpu(info)), info)

    def capacity(self) -> Machine:
        return Machine(self.setup.cpus, max(1, Machine.count_gpus()) if self.setup.gpu else 0, MOST_RUNS)

    def close(self) -> None:
        self.client.close()

    @staticmethod
    def render(job: Job, out: Path, options: RenderOptions) -> str:
        compose.write_project(
            job, _setup_for(options.image) if options.image else _setup_with_new_image(), out
        )
        program, *rest = "docker", "compose"
        with suppress(RunError):  # the files may be for another machine
            program, *rest = engine.compose_command()
        return " ".join([Path(program).name, *rest, "up"])

    @staticmethod
    def find_leftovers() -> Iterator[Leftover]:
        try:
            client = engine.engine()
        except RunError:
            return  # no engine, and so no containers
        with closing(client):
            ours = {"label": f"{compose.USER_LABEL}={os.getuid()}"}
            with engine.explained("list the workers"):
                found = client.api.containers(all=True, filters=ours) + client.api.networks(filters=ours)
            projects = {each["Labels"][compose.PROJECT_LABEL]: each["Labels"] for each in found}
            for project, labels in sorted(projects.items()):
                started_in = folder = Path(labels[compose.FOLDER_LABEL])
                with suppress(OSError):  # the note is gone after a reboot
                    started_in = Path(
                        os.fsdecode(Path(labels[compose.STAGE_LABEL], _STARTED_IN).read_bytes())
                    )
                yield Leftover("containers", folder, started_in, partial(remove_project, client, project))

    @staticmethod
    def hand_over(folder: RunFolder, successor: Runtime) -> None:
        remove_run(folder)


def _setup_for(image: str) -> compose.ContainerSetup:
    """Returns the setup for this machine's engine or, if none answers, for an ordinary one without a GPU."""
    with suppress(RunError), engine.connected("describe itself", engine.PROBE_SECONDS) as client:
        return compose.ContainerSetup.of(image, client.info())
    return compose.ContainerSetup.of(image, {})


def _setup_with_new_image() -> compose.ContainerSetup:
    try:
        with closing(DockerRuntime()) as runtime:
            return runtime.setup
    except RunError as error:
        raise RunError(f"{error}\nWith --image NAME, the files are written without building one.") from None


def new_stage(folder: RunFolder) -> Path:
    """Makes a private folder for one attempt's keys and compose file, which is removed with its containers.

    It is named for the run, so that the keys can be found without the engine, and it notes the command's
    working folder, so that `gossiplab down` knows whose the containers are.
    """
    stage = Path(tempfile.mkdtemp(prefix=_stage_prefix(folder)))
    (stage / _STARTED_IN).write_bytes(bytes(Path.cwd()))
    return stage


def remove_run(folder: RunFolder, client: docker.DockerClient | None = None) -> None:
    """Removes a run's containers, network and keys, and gives its folder back to the user.

    If the engine fails, this raises RunError, but the keys and the folder are still seen to.
    """
    try:
        with nullcontext(client) if client else closing(engine.engine()) as connection:
            remove_project(connection, compose.project_name(folder))
    except RunError as error:
        raise RunError(
            f"If containers of {folder.path} are left, `gossiplab down` removes them: {error}"
        ) from None
    finally:
        for stage in Path(tempfile.gettempdir()).glob(f"{_stage_prefix(folder)}*"):
            shutil.rmtree(stage, ignore_errors=True)
        compose.give_back_to_user(folder.path)


def remove_project(client: docker.DockerClient, project: str) -> None:
    label = f"{compose.PROJECT_LABEL}={project}"
    with engine.explained("remove the workers"), ThreadPoolExecutor(8) as pool:
        containers = client.api.containers(all=True, filters={"label": label})
        list(pool.map(lambda container: _remove_container(client, container["Id"]), containers))
        networks = client.api.networks(filters={"label": label})
        for network in networks:
            _remove_network(client, network["Id"])
    labels = (owner["Labels"] for owner in containers + networks)
    for stage, folder in {
        (Path(each[compose.STAGE_LABEL]), Path(each[compose.FOLDER_LABEL])) for each in labels
    }:
        if stage.name.startswith(_STAGE_PREFIX):  # a rendered project stays as it is, to be started again
            shutil.rmtree(stage, ignore_errors=True)
            compose.give_back_to_user(folder)


def _stage_prefix(folder: RunFolder) -> str:
    return f"{_STAGE_PREFIX}{compose.project_name(folder)}-"


def _remove_container(client: docker.DockerClient, container: str) -> None:
    with suppress(NotFound):
        try:
            client.api.remove_container(container, force=True)
        except APIError as error:
            if error.status_code != _CONFLICT:
                raise
            client.api.wait(container, condition="removed")  # someone else is removing it


def _remove_network(client: docker.DockerClient, network: str) -> None:
    with suppress(NotFound):
        for guest in client.api.inspect_network(network)["Containers"]:  # such as Prometheus
            with suppress(APIError):  # it may have just left by itself
                client.api.disconnect_container_from_network(guest, network, force=True)
        client.api.remove_network(network)
