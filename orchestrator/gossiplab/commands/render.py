"""`gossiplab render`."""

import shlex
import shutil
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gossiplab.commands import options

if TYPE_CHECKING:
    from gossiplab.runtimes.runtime import Job


class Target(StrEnum):
    docker = "docker"


def render(
    config: options.Config,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    overrides: options.Overrides = None,
    runtime: Annotated[Target, typer.Option(help="What the files are for.")] = Target.docker,
    workers: Annotated[int | None, typer.Option(min=1, help="By default, one for each node.")] = None,
    image: Annotated[
        str | None, typer.Option(help="The workers' image. By default it is built here.")
    ] = None,
) -> None:
    """Write the files that run an experiment without gossiplab, such as a compose project."""
    from gossiplab.loading import load_experiment
    from gossiplab.paths import destination
    from gossiplab.runs import create_run, prepare, require_empty
    from gossiplab.runtimes.runtime import Job

    loaded = load_experiment(config, overrides or ())
    experiment = loaded.experiment
    require_empty(out := destination(out))
    for notice in loaded.notices:
        typer.echo(f"Note: {notice}", err=True)

    data = prepare(experiment)
    folder = create_run(experiment, out / "run")
    job = Job(experiment, loaded.name, folder, data, min(experiment.nodes, workers or experiment.nodes))
    try:
        start = _RENDERERS[runtime](job, out, image)
    except BaseException:
        for part in filter(Path.is_dir, out.iterdir()):  # so that the same command can be tried again
            shutil.rmtree(part)
        raise
    typer.echo(f"Start it with: cd {shlex.quote(str(out))} && {start}\nResults will be in {out / 'run'}")


def _render_compose(job: "Job", out: Path, image: str | None) -> str:
    from gossiplab.runtimes.docker.render import render_project

    return render_project(job, out, image)


# Each writes its files for a job to a folder, and returns the command that starts them from there.
_RENDERERS: dict[Target, Callable[["Job", Path, str | None], str]] = {Target.docker: _render_compose}
