"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[str, typer.Argument(help="An experiment file, or the name of a shipped one.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as train.steps=100.")
]
Runtime = Annotated[
    str, typer.Option(help="auto, local, docker or kubernetes. auto is Docker if it can be had.")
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
Image = Annotated[str | None, typer.Option(help="Kubernetes: the workers' image.")]
Namespace = Annotated[str | None, typer.Option(help="Kubernetes: by default, the current context's.")]
Claim = Annotated[
    str | None, typer.Option(help="Kubernetes: a volume claim that keeps data and checkpoints.")
]
Resources = Annotated[
    str | None, typer.Option(help="Kubernetes: what a pod asks for, such as cpu=2,memory=4Gi.")
]
Wait = Annotated[
    float | None,
    typer.Option(min=0, help="Kubernetes: seconds for which a pod may be stuck before it starts."),
]
