"""Removes containers, networks and keys by their labels, so also those that a killed orchestrator left."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path

import docker
from docker.errors import APIError, NotFound

from gossiplab.runtimes.docker.compose import (
    FOLDER_LABEL,
    PROJECT_LABEL,
    STAGE_LABEL,
    USER_LABEL,
    give_back_to_user,
    project_name,
)
from gossiplab.runtimes.docker.engine import engine, explained
from gossiplab.runtimes.runtime import Leftover
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError

_STAGE_PREFIX = "gossiplab-stage-"
_STARTED_IN = "started-in"
_CONFLICT = 409


def new_stage(folder: RunFolder) -> Path:
    """Makes a private folder for one attempt's keys and compose file, which is removed with its containers.

    It is named for the run, so that the keys can be found without the engine, and it notes the command's
    working folder, so that `gossiplab down` knows whose the containers are.
    """
    stage = Path(tempfile.mkdtemp(prefix=_stage_prefix(folder)))
    (stage / _STARTED_IN).write_bytes(bytes(Path.cwd()))
    return stage


def find_projects() -> Iterator[Leftover]:
    """Yields this user's runs that have containers or a network, whether their commands still run or not."""
    try:
        client = engine()
    except RunError:
        return  # no engine, and so no containers
    with closing(client):
        ours = {"label": f"{USER_LABEL}={os.getuid()}"}
        with explained("list the workers"):
            found = client.api.containers(all=True, filters=ours) + client.api.networks(filters=ours)
        projects = {each["Labels"][PROJECT_LABEL]: each["Labels"] for each in found}
        for project, labels in sorted(projects.items()):
            started_in = folder = Path(labels[FOLDER_LABEL])
            with suppress(OSError):  # the note is gone after a reboot
                started_in = Path(os.fsdecode(Path(labels[STAGE_LABEL], _STARTED_IN).read_bytes()))
            yield Leftover("containers", folder, started_in, partial(remove_project, client, project))


def remove_run(folder: RunFolder, client: docker.DockerClient | None = None) -> None:
    """Removes a run's containers, network and keys, and gives its folder back to the user.

    If the engine fails, this raises RunError, but the keys and the folder are still seen to.
    """
    try:
        with nullcontext(client) if client else closing(engine()) as connection:
            remove_project(connection, project_name(folder))
    except RunError as error:
        raise RunError(
            f"If containers of {folder.path} are left, `gossiplab down` removes them: {error}"
        ) from None
    finally:
        for stage in Path(tempfile.gettempdir()).glob(f"{_stage_prefix(folder)}*"):
            shutil.rmtree(stage, ignore_errors=True)
        give_back_to_user(folder.path)


def remove_project(client: docker.DockerClient, project: str) -> None:
    label = f"{PROJECT_LABEL}={project}"
    with explained("remove the workers"), ThreadPoolExecutor(8) as pool:
        containers = client.api.containers(all=True, filters={"label": label})
        list(pool.map(lambda container: _remove_container(client, container["Id"]), containers))
        networks = client.api.networks(filters={"label": label})
        for network in networks:
            _remove_network(client, network["Id"])
    labels = (owner["Labels"] for owner in containers + networks)
    for stage, folder in {(Path(each[STAGE_LABEL]), Path(each[FOLDER_LABEL])) for each in labels}:
        if stage.name.startswith(_STAGE_PREFIX):  # a rendered project stays as it is, to be started again
            shutil.rmtree(stage, ignore_errors=True)
            give_back_to_user(folder)


def _stage_prefix(folder: RunFolder) -> str:
    return f"{_STAGE_PREFIX}{project_name(folder)}-"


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
