"""The commands that start workers: `run`, `sweep`, `resume` and `study`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gossiplab.cli import options


@options.with_runtime_options()
def run(
    config: options.Config,
    overrides: options.Overrides = None,
    runtime: options.Runtime = "auto",
    workers: options.Workers = None,
    out: options.Out = None,
    dashboard: options.Dashboard = False,
    **runtime_options: Any,
) -> None:
    """Run one experiment."""
    from gossiplab.runs.display import Display
    from gossiplab.runs.launch import start_run
    from gossiplab.runs.session import Placement

    placement = Placement(runtime, workers, None, dashboard, runtime_options)
    with Display() as display:
        folder = start_run(config, overrides or (), out, placement, display)
    _print_summary(folder.path)


@options.with_runtime_options()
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
    **runtime_options: Any,
) -> None:
    """Run every point of a sweep that has not been finished yet."""
    from gossiplab.runs.display import Display
    from gossiplab.runs.session import Placement
    from gossiplab.sweeps.launch import list_sweep, start_sweep

    placement = Placement(runtime, workers, jobs, dashboard, runtime_options)
    with Display() as display:
        if dry_run:
            list_sweep(config, overrides or (), out, display)
        else:
            display.notify(f"Results: {start_sweep(config, overrides or (), out, placement, display).path}")


@options.with_runtime_options()
def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or sweep folder.")],
    runtime: options.Runtime = "",
    workers: options.Workers = None,
    jobs: options.Jobs = None,
    dashboard: options.Dashboard = False,
    **runtime_options: Any,
) -> None:
    """Go on with a run or a sweep where it stopped; by default on the runtime that it had."""
    from gossiplab.runs.display import Display
    from gossiplab.runs.launch import resume_run
    from gossiplab.runs.session import Placement
    from gossiplab.sweeps.folder import SweepFolder
    from gossiplab.sweeps.launch import resume_sweep

    placement = Placement(runtime or None, workers, jobs, dashboard, runtime_options)
    with Display() as display:
        if SweepFolder(folder).index.exists():
            display.notify(f"Results: {resume_sweep(folder, placement, display).path}")
            return
        resume_run(folder, placement, display)
    _print_summary(folder)


def study(
    folder: options.Folder,
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as pruning.percents=[50,90].")
    ] = None,
    runtime: options.Runtime = "",
    workers: options.Workers = None,
) -> None:
    """Change a run's pruning study, and measure the new cells. Nothing is trained again."""
    from gossiplab.export.requests import add_cells

    add_cells(folder, overrides or ())
    resume(folder, runtime=runtime, workers=workers)


def _print_summary(path: Path) -> None:
    from gossiplab.runs.display import summary_lines
    from gossiplab_node.contract.runfolder import RunFolder

    typer.echo(f"{summary_lines(RunFolder(path).read_summary())}\nResults: {path}")
