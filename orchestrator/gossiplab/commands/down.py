"""`gossiplab down`."""

import typer


def down() -> None:
    """Stop your runs and your dashboard, and remove their containers and pods. Results and checkpoints stay."""
    from gossiplab.dashboard import stop_dashboards
    from gossiplab.registry import interrupt_all
    from gossiplab.runtimes.docker.engine import engine
    from gossiplab.runtimes.docker.removal import remove_all
    from gossiplab.runtimes.kubernetes.removal import remove_noted
    from gossiplab_node.errors import RunError

    if commands := interrupt_all():
        typer.echo(f"Interrupted {commands} running command(s); `gossiplab resume DIR` goes on with a run.")
    if stop_dashboards():
        typer.echo("Stopped the dashboard.")
    try:
        engine().close()
    except RunError:
        pass  # no engine, and so no containers
    else:
        remove_all()
    if troubles := list(remove_noted()):
        raise RunError("\n".join(troubles))
    typer.echo("Nothing of gossiplab's is running.")
