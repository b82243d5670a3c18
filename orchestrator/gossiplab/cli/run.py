"""`gossiplab run` and `gossiplab resume`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options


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
    from gossiplab.runs.display import Display
    from gossiplab.runs.launch import start_run
    from gossiplab.runs.session import Placement
    from gossiplab.runtimes.kubernetes.cluster import Cluster

    placement = Placement(
        runtime, workers, None, dashboard, Cluster(image, namespace, claim, resources, wait)
    )
    with Display() as display:
        folder = start_run(config, overrides or (), out, placement, display)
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
    from gossiplab.runs.display import Display
    from gossiplab.runs.launch import resume_run
    from gossiplab.runs.session import Placement
    from gossiplab.runtimes.kubernetes.cluster import Cluster
    from gossiplab.sweeps.folder import SweepFolder
    from gossiplab.sweeps.launch import resume_sweep

    placement = Placement(
        runtime or None, workers, jobs, dashboard, Cluster(image, namespace, claim, resources, wait)
    )
    with Display() as display:
        if SweepFolder(folder).index.exists():
            sweep = resume_sweep(folder, placement, display)
            display.notify(f"Results: {sweep.path}")
            return
        resume_run(folder, placement, display)
    _print_summary(folder)


def _print_summary(path: Path) -> None:
    from gossiplab.runs.display import summary_lines
    from gossiplab_node.contract.runfolder import RunFolder

    typer.echo(f"{summary_lines(RunFolder(path).read_summary())}\nResults: {path}")
