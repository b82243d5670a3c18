"""`gossiplab run` and `gossiplab resume`."""

from pathlib import Path

import typer

from gossiplab.commands import options


def run(
    config: options.Config,
    overrides: options.Overrides = None,
    runtime: options.Runtime = "auto",
    workers: options.Workers = None,
    out: options.Out = None,
    dashboard: options.Dashboard = False,
) -> None:
    """Run one experiment."""
    from gossiplab.display import Display
    from gossiplab.launch import start_run

    with Display() as display:
        folder = start_run(config, overrides or (), runtime, workers, out, dashboard, display)
    _print_summary(folder.path)


def resume(
    folder: options.Folder,
    runtime: options.Runtime = "",
    workers: options.Workers = None,
    dashboard: options.Dashboard = False,
) -> None:
    """Go on with a run from its last checkpoint; by default on the runtime that it had."""
    from gossiplab.display import Display
    from gossiplab.launch import resume_run

    with Display() as display:
        resume_run(folder, runtime or None, workers, dashboard, display)
    _print_summary(folder)


def _print_summary(path: Path) -> None:
    from gossiplab.display import summary_lines
    from gossiplab_node.runfolder import RunFolder

    typer.echo(f"{summary_lines(RunFolder(path).read_summary())}\nResults: {path}")
