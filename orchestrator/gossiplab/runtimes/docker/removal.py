"""Removes containers, networks and keys by their labels, so also those that a killed orchestrator left."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import docker
from docker.errors import APIError, NotFound

from gossiplab.runtimes.docker.compose import FOLDER_LABEL, PROJECT_LABEL, STAGE_LABEL, USER_LABEL
from gossiplab.runtimes.docker.engine import engine, explained
from gossiplab.runtimes.docker.host import take_back

_STAGE_PREFIX = "gossiplab-stage-"
_CONFLICT = 409


def new_stage() -> Path:
    """A private folder for one attempt's keys and compose file, which is removed with its containers."""
    return Path(tempfile.mkdtemp(prefix=_STAGE_PREFIX))


def remove_all() -> int:
    """Removes the workers of all this user's runs, and says how many there were. Results stay."""
    with closing(engine()) as client:
        return _remove(client, f"{USER_LABEL}={os.getuid()}")


def remove_project(client: docker.DockerClient, project: str) -> None:
    _remove(client, f"{PROJECT_LABEL}={project}")


def _remove(client: docker.DockerClient, label: str) -> int:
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
            take_back(folder)
    return len(containers)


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
