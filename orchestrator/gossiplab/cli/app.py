"""The `gossiplab` command. Its exit status: 0 finished, 1 failed, 2 bad input, 130 interrupted."""

import signal
import sys
from typing import Annotated

import typer

from gossiplab.cli.check import check, schema
from gossiplab.cli.data import data
from gossiplab.cli.export import export, prune
from gossiplab.cli.report import report
from gossiplab.cli.run import render, resume, run, study, sweep
from gossiplab.cli.status import down, logs, status
from gossiplab.cli.topology import topology
from gossiplab.source.version import exact_version
from gossiplab_node.errors import InputError, RunError

app = typer.Typer(
    help="A testbed for decentralized and federated learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    run,
    sweep,
    resume,
    report,
    study,
    prune,
    export,
    check,
    render,
    topology,
    data,
    schema,
    status,
    logs,
    down,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gossiplab {exact_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the exact version."),
    ] = False,
) -> None:
    pass


def _interrupt(*_: object) -> None:
    """The first signal starts the clean-up, and no later one may cut it short."""
    for number in _STOPPING:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    for number in _STOPPING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    try:
        app(prog_name="gossiplab")
    except (InputError, RunError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
