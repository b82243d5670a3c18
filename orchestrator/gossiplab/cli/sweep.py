"""`gossiplab sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options


def sweep(
    config: options.Config,
    overrides: options.Overrides = None,
    runtime: options.Runtime = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes of each run. By default one, while enough runs wait.")
    ] = None,
    jobs: options.Jobs = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. By default runs/ and the file's name."),
    ] = None,
    dashboard: options.Dashboard = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the runs; start none.")] = False,
    image: options.Image = None,
    namespace: options.Namespace = None,
    claim: options.Claim = None,
    resources: options.Resources = None,
    wait: options.Wait = None,
) -> None:
    """Run every point of a sweep that has not been finished yet."""
    from gossiplab.runs.display import Display
    from gossiplab.runs.session import Placement
    from gossiplab.runtimes.kubernetes.cluster import Cluster
    from gossiplab.sweeps.launch import count_states, plan_sweep, start_sweep

    placement = Placement(
        runtime, workers, jobs, dashboard, Cluster(image, namespace, claim, resources, wait)
    )
    with Display() as display:
        if dry_run:
            for place in (places := plan_sweep(config, overrides or (), out, display)):
                keys = "  ".join(f"{key}={value}" for key, value in place.keys.items())
                display.notify(f"{place.state:<12}{keys or place.folder.path.name}")
            display.notify(
                f"{count_states(place.state for place in places)}, in {places[0].folder.path.parent}"
            )
        else:
            display.notify(f"Results: {start_sweep(config, overrides or (), out, placement, display).path}")
