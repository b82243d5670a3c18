"""Finds the Docker engine and Compose, and says within seconds whether containers can be run."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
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
    """Returns the address that the `docker` command uses: DOCKER_HOST, or else the current context's."""
    if os.environ.get("DOCKER_HOST"):
        return os.environ["DOCKER_HOST"]
    with explained("read its current context"):
        context = docker.ContextAPI.get_current_context()
    if context is None:
        raise RunError("Docker's current context does not exist; choose one with `docker context use`")
    return str(context.Host)


def engine(timeout: float = 120) -> docker.DockerClient:
    """Returns a client of the engine, which has just answered."""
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


@contextmanager
def connected(action: str, timeout: float = 120) -> Iterator[docker.DockerClient]:
    """Gives a client for one action, whose errors are explained."""
    with closing(engine(timeout)) as client, explained(action):
        yield client


def compose_command() -> list[str]:
    return list(_find_compose(os.environ.get("PATH")))


def compose_up(file: Path, project: str, *services: str, **variables: str) -> None:
    """Starts those services of a compose file, or all. The variables are for the file's `${...}`."""
    command = [
        *compose_command(),
        "--project-name",
        project,
        "--file",
        file.name,
        "up",
        "--detach",
        *services,
    ]
    # Ctrl-C must not reach Compose: the engine would finish creating containers after they were looked for.
    with subprocess.Popen(
        command,
        cwd=file.parent,
        env=os.environ | variables,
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
        raise RunError(f"Compose could not start {', '.join(services) or 'the workers'}:\n{last_lines}")


def base_image(client: docker.DockerClient) -> str:
    """Returns GOSSIPLAB_BASE_IMAGE, or else the offline base if it was built, or else the official Python image."""
    if os.environ.get("GOSSIPLAB_BASE_IMAGE"):
        return os.environ["GOSSIPLAB_BASE_IMAGE"]
    return OFFLINE_BASE if image_id(client, OFFLINE_BASE) else OFFICIAL_BASE


def image_id(client: docker.DockerClient, name: str) -> str | None:
    """Returns None if the engine does not hold that image."""
    try:
        return str(client.api.inspect_image(name)["Id"])
    except NotFound:
        return None


def why_unavailable() -> str | None:
    """Returns None if the Docker runtime can be used."""
    try:
        address = urlsplit(engine_address())
        if address.hostname not in _THIS_MACHINE and address.scheme in ("tcp", "ssh"):
            return f"the Docker engine is on {address.hostname}, and cannot mount this machine's folders"
        with connected("list its images", PROBE_SECONDS) as client:
            compose_command()
            base = base_image(client)
            if image_id(client, base) or can_pull(base):
                return None
    except RunError as error:
        return str(error)
    return f"Docker has no image {base} and cannot pull it (`make offline-images` builds a base)"


def can_pull(image: str) -> bool:
    """Says within seconds whether a registry offers the image."""
    with suppress(RunError), connected("find the image", PROBE_SECONDS) as client:
        client.images.get_registry_data(image)
        return True
    return False


@functools.cache
def _find_compose(path: str | None) -> tuple[str, ...]:
    docker_program, standalone = shutil.which("docker", path=path), shutil.which("docker-compose", path=path)
    if docker_program:
        plugin = (docker_program, "compose")
        if subprocess.run([*plugin, "version"], capture_output=True, check=False).returncode == 0:
            return plugin
    if standalone:
        return (standalone,)
    raise RunError("Docker Compose is not installed: neither `docker compose` nor `docker-compose` runs")


def _cause(error: BaseException) -> str:
    """Returns the engine's own words, or the system's from under the HTTP client's wrappers."""
    inner = error.__cause__ or error.__context__
    if inner and not getattr(error, "explanation", None):
        return _cause(inner)
    return str(getattr(error, "explanation", None) or getattr(error, "strerror", None) or error)
