"""`gossiplab run` and `gossiplab resume`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.commands import options


def run(
    config: options.Config,
    overrides: options.Overrides = None,
    runtime: options.Runtime = "auto",
    workers: options.Workers = None,
    out: options.Out = None,
    dashboard: options.Dashboard = False,
    image: options.Image = None,
    namespace: options.Namespace = None,
    claim: options.Claim = None,
    resources: options.Resources = None,
    wait: options.Wait = None,
) -> None:
    """Run one experiment."""
    from gossiplab.display import Display
    from gossiplab.launch import start_run
    from gossiplab.means import Means
    from gossiplab.runtimes.kubernetes.cluster import Cluster

    means = Means(runtime, workers, None, dashboard, Cluster(image, namespace, claim, resources, wait))
    with Display() as display:
        folder = start_run(config, overrides or (), out, means, display)
    _print_summary(folder.path)


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or sweep folder.")],
    runtime: options.Runtime = "",
    workers: options.Workers = None,
    jobs: options.Jobs = None,
    dashboard: options.Dashboard = False,
    image: options.Image = None,
    namespace: options.Namespace = None,
    claim: options.Claim = None,
    resources: options.Resources = None,
    wait: options.Wait = None,
) -> None:
    """Go on with a run or a sweep where it stopped; by default on the runtime that it had."""
    from gossiplab.display import Display
    from gossiplab.launch import resume_run
    from gossiplab.means import Means
    from gossiplab.runtimes.kubernetes.cluster import Cluster
    from gossiplab.sweeps.folder import SweepFolder
    from gossiplab.sweeps.launch import resume_sweep

    means = Means(
        runtime or None, workers, jobs, dashboard, Cluster(image, namespace, claim, resources, wait)
    )
    with Display() as display:
        if SweepFolder(folder).index.exists():
            sweep = resume_sweep(folder, means, display)
            display.notify(f"Results: {sweep.path}")
            return
        resume_run(folder, means, display)
    _print_summary(folder)


def _print_summary(path: Path) -> None:
    from gossiplab.display import summary_lines
    from gossiplab_node.runfolder import RunFolder

    typer.echo(f"{summary_lines(RunFolder(path).read_summary())}\nResults: {path}")
