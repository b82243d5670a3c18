"""`gossiplab render`."""

import shlex
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options


class Target(StrEnum):
    docker = "docker"
    kubernetes = "kubernetes"


def render(
    config: options.Config,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    overrides: options.Overrides = None,
    runtime: Annotated[Target, typer.Option(help="What the files are for.")] = Target.docker,
    workers: Annotated[int | None, typer.Option(min=1, help="By default, one for each node.")] = None,
    image: Annotated[
        str | None, typer.Option(help="The workers' image. For Docker, it is by default built here.")
    ] = None,
    namespace: options.Namespace = None,
    claim: options.Claim = None,
    resources: options.Resources = None,
) -> None:
    """Write the files that run an experiment without gossiplab: a compose project, or manifests."""
    from gossiplab.configfile import load_experiment
    from gossiplab.paths import destination
    from gossiplab.runs.folder import create_run, length_notices, prepare, require_empty
    from gossiplab.runtimes.docker.render import render_project
    from gossiplab.runtimes.kubernetes.cluster import Cluster
    from gossiplab.runtimes.kubernetes.render import render_manifests
    from gossiplab.runtimes.runtime import Job

    cluster = Cluster(image, namespace, claim, resources)
    if for_docker := runtime == Target.docker:
        Cluster(None, namespace, claim, resources).require_none()
    else:
        cluster.require_image()
    loaded = load_experiment(config, overrides or ())
    experiment = loaded.experiment
    require_empty(out := destination(out))
    data = prepare(experiment)
    for notice in loaded.notices + length_notices(experiment, data):
        typer.echo(f"Note: {notice}", err=True)

    folder = create_run(experiment, out / "run")
    job = Job(experiment, loaded.name, folder, data, min(experiment.nodes, workers or experiment.nodes))
    try:
        start = render_project(job, out, image) if for_docker else render_manifests(job, out, cluster)
    except BaseException:
        for part in filter(Path.is_dir, out.iterdir()):  # so that the same command can be tried again
            shutil.rmtree(part)
        raise
    typer.echo(f"Start it with: cd {shlex.quote(str(out))} && {start}\nResults will be in {out / 'run'}")
