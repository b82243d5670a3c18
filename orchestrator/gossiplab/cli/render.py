"""`gossiplab render`."""

import shlex
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gossiplab.cli import options
from gossiplab.runtimes import PREFERRED, option_classes, read_options, runtime_class

Target = StrEnum("Target", list(option_classes("RenderOptions")))  # type: ignore[misc]


@options.with_runtime_options("RenderOptions")
def render(
    config: options.Config,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    overrides: options.Overrides = None,
    runtime: Annotated[Target, typer.Option(help="What the files are for.")] = Target[PREFERRED],
    workers: Annotated[int | None, typer.Option(min=1, help="By default, one for each node.")] = None,
    **runtime_options: Any,
) -> None:
    """Write the files that run an experiment without gossiplab: a compose project, or manifests."""
    from gossiplab.configfile import load_experiment
    from gossiplab.paths import destination
    from gossiplab.runs.folder import create_run, length_notices, prepare, require_empty
    from gossiplab.runtimes.runtime import Job

    chosen = read_options(runtime, runtime_options, "RenderOptions")
    loaded = load_experiment(config, overrides or ())
    experiment, out = loaded.experiment, destination(out)
    require_empty(out)
    data = prepare(experiment)
    for notice in loaded.notices + length_notices(experiment, data):
        typer.echo(f"Note: {notice}", err=True)

    folder = create_run(experiment, out / "run")
    job = Job(experiment, loaded.name, folder, data, min(experiment.nodes, workers or experiment.nodes))
    try:
        start = runtime_class(runtime).render(job, out, chosen)
    except BaseException:
        for part in filter(Path.is_dir, out.iterdir()):  # so that the same command can be tried again
            shutil.rmtree(part)
        raise
    typer.echo(f"Start it with: cd {shlex.quote(str(out))} && {start}\nResults will be in {out / 'run'}")
