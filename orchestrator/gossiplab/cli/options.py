"""The arguments and options that several commands take."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gossiplab.runtimes import AUTO, RUNTIMES, OptionSet, declared_options

Config = Annotated[str, typer.Argument(help="An experiment file, or the name of a shipped one.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as train.steps=100.")
]
*_FIRST, _LAST = AUTO, *RUNTIMES
Runtime = Annotated[
    str, typer.Option(help=f"{', '.join(_FIRST)} or {_LAST}. auto is Docker if it can be had.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="Processes. By default one for each core, or a container for each node."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where results go. By default under runs/.")]
Dashboard = Annotated[bool, typer.Option("--dashboard", help="Start the dashboard; it stays until `down`.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="The most runs of a sweep at once. By default as many as fit.")
]

Command = TypeVar("Command", bound=Callable[..., None])


def with_runtime_options(which: OptionSet = "Options") -> Callable[[Command], Command]:
    """Gives a command a flag for each option that a runtime declares. They arrive in its `**` parameter."""

    def decorate(command: Command) -> Command:
        *parameters, _keywords = signature(command).parameters.values()
        for name, (_, field) in declared_options(which).items():
            flag = Annotated[field.type, typer.Option(**field.metadata)]  # type: ignore[name-defined]
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flag))
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate
