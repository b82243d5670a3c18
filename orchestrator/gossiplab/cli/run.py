"""The commands that take a runtime: `run`, `sweep`, `resume`, `study` and `render`."""

import shlex
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gossiplab.cli import options
from gossiplab.runtimes import PREFERRED, option_classes, read_options, runtime_class

Target = StrEnum("Target", list(option_classes("RenderOptions")))  # type: ignore[misc]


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
    from gossiplab.runs.placement import Placement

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
    from gossiplab.runs.placement import Placement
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
    from gossiplab.runs.placement import Placement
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


def _print_summary(path: Path) -> None:
    from gossiplab.runs.display import summary_lines
    from gossiplab_node.contract.runfolder import RunFolder

    typer.echo(f"{summary_lines(RunFolder(path).read_summary())}\nResults: {path}")
