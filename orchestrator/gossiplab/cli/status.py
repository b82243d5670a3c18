"""The commands that see to runs under way: `status`, `logs` and `down`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options
from gossiplab.runtimes import RUNTIMES, runtime_class
from gossiplab_node.errors import InputError, RunError


def status(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Run or sweep folders. By default runs/.")
    ] = None,
) -> None:
    """List runs with their state, and the dashboard's address."""
    from gossiplab.dashboard import running_dashboards

    found = sorted(file.parent for top in folders or [Path("runs")] for file in top.glob("**/summary.json"))
    if folders and not found:
        raise InputError(f"there is no run in {', '.join(map(str, folders))}")
    for path in found:
        state, detail = _describe(path)
        first_line = detail.partition("\n")[0]
        typer.echo(f"{state:<12}{path}  {first_line}".rstrip())
    if not found:
        typer.echo("No runs in runs/.")
    for dashboard in running_dashboards():
        typer.echo(f"Dashboard: {dashboard.address}")


def _describe(path: Path) -> tuple[str, str]:
    """Returns a run's state, and its result or what went wrong."""
    from gossiplab.runs.folder import is_running
    from gossiplab.stored.state import state_in
    from gossiplab_node.contract.objective import Objective
    from gossiplab_node.contract.runfolder import RunFolder

    try:
        summary = RunFolder(path).read_summary()
        state = state_in(summary)
        if state == "finished":
            objective = Objective.of(summary)
            return state, objective.show(objective.mean_in(summary))
    except (InputError, OSError) as error:
        return "damaged", str(error)
    except (AttributeError, KeyError, TypeError, ValueError):
        return "damaged", "its summary.json is JSON, but not a run's summary"
    return "running" if is_running(path) else state, str(summary.get("error") or "")


def logs(
    folder: options.Folder,
    worker: Annotated[int | None, typer.Option(min=0, help="By default, all workers.")] = None,
    lines: Annotated[int, typer.Option(min=1, help="How many of each log's last lines.")] = 50,
) -> None:
    """Print the ends of a run's worker logs."""
    from gossiplab.runs.supervisor import log_tail
    from gossiplab_node.contract.runfolder import RunFolder

    run = RunFolder(folder)
    workers = range(run.read_summary().get("workers", 0))
    if worker is not None and worker not in workers:
        raise InputError(f"{folder} has {len(workers)} workers, which count from 0")
    for index in workers if worker is None else [worker]:
        typer.echo(log_tail(run, index, lines))


def down(
    everywhere: Annotated[
        bool, typer.Option("--all", help="Also what you started in other folders.")
    ] = False,
) -> None:
    """Stop the runs and the dashboard that you started in or below this folder. Results and checkpoints stay."""
    from gossiplab.dashboard import running_dashboards, stop_dashboards
    from gossiplab.runs.folder import is_running
    from gossiplab.runtimes.running_commands import interrupt, running_commands

    scope = Path("/") if everywhere else Path.cwd()
    commands = [command for command in running_commands() if command.folder.is_relative_to(scope)]
    interrupt(commands)
    if commands:
        count = len({command.pid for command in commands})
        typer.echo(f"Interrupted {count} running command(s); `gossiplab resume DIR` goes on with a run.")
    if stop_dashboards(scope):
        typer.echo("Stopped the dashboard.")

    left = [f"process {command.pid}, started in {command.folder}" for command in running_commands()]
    left += [f"the dashboard at {dashboard.address}" for dashboard in running_dashboards()]
    troubles = []
    for leftover in (each for name in RUNTIMES for each in runtime_class(name).find_leftovers()):
        folder, started_in = leftover.folder, leftover.started_in or scope
        ours = started_in.is_relative_to(scope) or folder.is_relative_to(scope)
        if not ours or (folder.is_dir() and is_running(folder)):
            left.append(f"the {leftover.what} of {folder}")
            continue
        try:
            leftover.remove()
        except RunError as error:
            troubles.append(str(error))
    if left:
        typer.echo(
            "Left running:" if everywhere else "Left for other folders (`gossiplab down --all` stops it):"
        )
        for line in dict.fromkeys(left):
            typer.echo(f"  {line}")
    if troubles:
        raise RunError("\n".join(troubles))
    if not left:
        typer.echo("Nothing of gossiplab's is running.")
