"""`gossiplab down`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer


def down(
    everywhere: Annotated[
        bool, typer.Option("--all", help="Also what you started in other folders.")
    ] = False,
) -> None:
    """Stop the runs and the dashboard that you started in or below this folder. Results and checkpoints stay."""
    from gossiplab.dashboard import running_dashboards, stop_dashboards
    from gossiplab.runtimes.running_commands import interrupt, running_commands
    from gossiplab_node.errors import RunError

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
    left += [f"the containers of {folder}" for folder in _remove_containers(scope)]
    left_pods, troubles = _remove_pods()
    left += [f"the pods of {folder}" for folder in left_pods]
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


def _remove_containers(scope: Path) -> list[Path]:
    """Removes what killed commands of `scope` left in Docker. Returns the run folders that keep theirs."""
    from gossiplab.runtimes.docker.engine import engine
    from gossiplab.runtimes.docker.removal import find_projects, remove_project
    from gossiplab_node.errors import RunError

    try:
        client = engine()
    except RunError:
        return []  # no engine, and so no containers
    left = []
    with closing(client):
        for project in find_projects(client):
            ours = project.started_in.is_relative_to(scope) or project.folder.is_relative_to(scope)
            if ours and not _is_in_use(project.folder):
                remove_project(client, project.name)
            else:
                left.append(project.folder)
    return sorted(left)


def _remove_pods() -> tuple[list[Path], list[str]]:
    """Removes the pods of killed commands. Returns the run folders that keep theirs, and what failed.

    It does not matter where such a command was started, since its pods would soon delete themselves.
    """
    from gossiplab.runtimes.kubernetes.removal import noted_attempts, remove_noted

    left, troubles = [], list[str]()
    for folder in sorted({Path(note["folder"]) for _, note in noted_attempts()}):
        if _is_in_use(folder):
            left.append(folder)
        else:
            troubles += remove_noted(folder)
    return left, troubles


def _is_in_use(folder: Path) -> bool:
    """Whether a command is writing that run folder."""
    from gossiplab.runs.folder import is_running

    return folder.is_dir() and is_running(folder)
