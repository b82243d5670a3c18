"""`gossiplab status` and `gossiplab logs`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options


def status(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Run or sweep folders. By default runs/.")
    ] = None,
) -> None:
    """List runs with their state, and the dashboard's address."""
    from gossiplab.dashboard import running_dashboards
    from gossiplab_node.errors import InputError

    found = sorted(file.parent for top in folders or [Path("runs")] for file in top.glob("**/summary.json"))
    if folders and not found:
        raise InputError(f"there is no run in {', '.join(map(str, folders))}")
    for path in found:
        state, detail = _describe(path)
        typer.echo(f"{state:<12}{path}  {detail.partition(chr(10))[0]}".rstrip())
    if not found:
        typer.echo("No runs in runs/.")
    for dashboard in running_dashboards():
        typer.echo(f"Dashboard: {dashboard.address}")


def _describe(path: Path) -> tuple[str, str]:
    """Returns a run's state, and its accuracy or what went wrong."""
    from gossiplab.runs.folder import is_running
    from gossiplab.stored.state import state_in
    from gossiplab_node.contract.runfolder import RunFolder
    from gossiplab_node.errors import InputError

    try:
        summary = RunFolder(path).read_summary()
        state = state_in(summary)
        detail = f"{summary['accuracy_mean']:.2%}" if state == "finished" else str(summary.get("error") or "")
    except (InputError, OSError) as error:
        return "damaged", str(error)
    except (AttributeError, KeyError, TypeError, ValueError):
        return "damaged", "its summary.json is JSON, but not a run's summary"
    return "running" if state != "finished" and is_running(path) else state, detail


def logs(
    folder: options.Folder,
    worker: Annotated[int | None, typer.Option(min=0, help="By default, all workers.")] = None,
    lines: Annotated[int, typer.Option(min=1, help="How many of each log's last lines.")] = 50,
) -> None:
    """Print the ends of a run's worker logs."""
    from gossiplab.runs.supervisor import log_tail
    from gossiplab_node.contract.runfolder import RunFolder
    from gossiplab_node.errors import InputError

    run = RunFolder(folder)
    workers = range(run.read_summary().get("workers", 0))
    if worker is not None and worker not in workers:
        raise InputError(f"{folder} has {len(workers)} workers, which count from 0")
    for index in workers if worker is None else [worker]:
        typer.echo(log_tail(run, index, lines))
