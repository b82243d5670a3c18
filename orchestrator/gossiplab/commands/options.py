"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[str, typer.Argument(help="An experiment file, or the name of a shipped one.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as train.steps=100.")
]
Runtime = Annotated[str, typer.Option(help="auto, local or docker. auto is Docker when it can be had.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="Processes. By default one for each core, or in Docker for each node."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where results go. By default under runs/.")]
Dashboard = Annotated[bool, typer.Option("--dashboard", help="Start the dashboard; it stays until `down`.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="The most runs of a sweep at once. By default as many as fit.")
]
