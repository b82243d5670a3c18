"""`gossiplab export`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options

Target = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Ends in .compact or .onnx.")]
Int8 = Annotated[bool, typer.Option("--int8", help="Round the weights of a .compact file to 8 bits.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


def export(
    folder: options.Folder,
    cell: Annotated[
        str | None, typer.Option(help="Such as slim-60-finetune, or `best`. By default the trained model.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=LIMIT", help="The best cell within a limit: latency=2ms, memory=10MB."),
    ] = None,
    node: Annotated[int, typer.Option(min=0, help="Whose model.")] = 0,
    out: Target = None,
    int8: Int8 = False,
    force: Force = False,
) -> None:
    """Write a run's model, or one of its pruned cells, as ONNX or as a compact file."""
    from gossiplab.export.requests import export_cell

    export_cell(folder, cell, within or (), node, out, int8, force, typer.echo)
