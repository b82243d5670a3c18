"""Finds the Docker engine and Compose, and says within seconds whether containers can be run."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import docker
from docker.errors import DockerException, NotFound

from gossiplab_node.errors import RunError

OFFLINE_BASE = "gossiplab-base:offline"
OFFICIAL_BASE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
PROBE_SECONDS = 4
_THIS_MACHINE = (None, "localhost", "127.0.0.1", "::1")

# The SDK lets the errors of its HTTP client, which are all OSError, pass unwrapped.
ENGINE_ERRORS = (DockerException, OSError)


def engine_address() -> str:
    """DOCKER_HOST, or else the current context's address: the engine that the `docker` command uses."""
    if address := os.environ.get("DOCKER_HOST"):
        return address
    with explained("read its current context"):
        context = docker.ContextAPI.get_current_context()
    if context is None:
        raise RunError("Docker's current context does not exist; choose one with `docker context use`")
    return str(context.Host)


def engine(timeout: float = 120) -> docker.DockerClient:
    """A client of the engine, which has just answered."""
    address = engine_address()
    try:
        client = docker.from_env(timeout=PROBE_SECONDS, environment={**os.environ, "DOCKER_HOST": address})
    except ENGINE_ERRORS as error:
        raise RunError(f"no Docker engine answers at {address} ({_cause(error)})") from None
    client.api.timeout = timeout
    return client


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turns the engine's errors into one message."""
    try:
        yield
    except ENGINE_ERRORS as error:
        raise RunError(f"Docker could not {action}: {_cause(error)}") from error


def compose_command() -> list[str]:
    return list(_find_compose(os.environ.get("PATH")))


def base_image(client: docker.DockerClient) -> str:
    """GOSSIPLAB_BASE_IMAGE, or else the offline base if it was built, or else the official Python image."""
    if chosen := os.environ.get("GOSSIPLAB_BASE_IMAGE"):
        return chosen
    return OFFLINE_BASE if image_id(client, OFFLINE_BASE) else OFFICIAL_BASE


def image_id(client: docker.DockerClient, name: str) -> str | None:
    """None if the engine does not hold that image."""
    try:
        return str(client.api.inspect_image(name)["Id"])
    except NotFound:
        return None


def why_unavailable() -> str | None:
    """None if the Docker runtime can be used."""
    try:
        address = urlsplit(engine_address())
        if address.hostname not in _THIS_MACHINE and address.scheme in ("tcp", "ssh"):
            return f"the Docker engine is on {address.hostname}, and cannot mount this machine's folders"
        with closing(engine(PROBE_SECONDS)) as client, explained("list its images"):
            compose_command()
            return _why_no_image(client, base_image(client))
    except RunError as error:
        return str(error)


def _why_no_image(client: docker.DockerClient, name: str) -> str | None:
    if not image_id(client, name):
        try:
            client.images.get_registry_data(name)
        except ENGINE_ERRORS:
            return f"Docker has no image {name} and cannot pull it (`make offline-images` builds a base)"
    return None


@functools.cache
def _find_compose(path: str | None) -> tuple[str, ...]:
    if docker_program := shutil.which("docker", path=path):
        plugin = (docker_program, "compose")
        if subprocess.run([*plugin, "version"], capture_output=True, check=False).returncode == 0:
            return plugin
    if standalone := shutil.which("docker-compose", path=path):
        return (standalone,)
    raise RunError("Docker Compose is not installed: neither `docker compose` nor `docker-compose` runs")


def _cause(error: BaseException) -> str:
    """The engine's own words, or the system's from under the HTTP client's wrappers."""
    while not getattr(error, "explanation", None) and (inner := error.__cause__ or error.__context__):
        error = inner
    return str(getattr(error, "explanation", None) or getattr(error, "strerror", None) or error)
