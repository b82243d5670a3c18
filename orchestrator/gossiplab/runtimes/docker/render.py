"""Writes a compose project that runs with no orchestrator."""

from contextlib import closing, suppress
from pathlib import Path

from gossiplab.runtimes.docker.compose import write_project
from gossiplab.runtimes.docker.engine import PROBE_SECONDS, compose_command, engine, explained
from gossiplab.runtimes.docker.host import Host
from gossiplab.runtimes.docker.runtime import DockerRuntime
from gossiplab.runtimes.runtime import Job
from gossiplab_node.errors import RunError


def render_project(job: Job, out: Path, image: str | None) -> str:
    """Returns the command that starts it. Without `image`, the image is built."""
    write_project(job, _host_for(image) if image else _host_with_new_image(), out)
    program, *rest = "docker", "compose"
    with suppress(RunError):  # the files may be for another machine
        program, *rest = compose_command()
    return " ".join([Path(program).name, *rest, "up"])


def _host_for(image: str) -> Host:
    """This machine's engine or, if none answers, an ordinary one without a GPU."""
    with suppress(RunError), closing(engine(PROBE_SECONDS)) as client, explained("describe itself"):
        return Host.of(image, client.info())
    return Host.of(image, {})


def _host_with_new_image() -> Host:
    try:
        with closing(DockerRuntime()) as runtime:
            return runtime.host
    except RunError as error:
        raise RunError(f"{error}\nWith --image NAME, the files are written without building one.") from None
