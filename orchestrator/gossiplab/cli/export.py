"""`gossiplab export` and `gossiplab prune`, which each write one model to a file."""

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


def prune(
    model_file: Annotated[Path, typer.Argument(help="A run's models/node-N.safetensors, or any state dict.")],
    overrides: options.Overrides = None,
    strategy: Annotated[str, typer.Option(help="gup, lup, lsp, slim or random.")] = "gup",
    percent: Annotated[str, typer.Option(help="How much is pruned, such as 80.")] = "50",
    recovery: Annotated[str, typer.Option(help="none, recalibrate or finetune.")] = "none",
    config: Annotated[
        str | None, typer.Option(help="The experiment that names the model and data. By default the run's.")
    ] = None,
    out: Target = None,
    int8: Int8 = False,
    force: Force = False,
) -> None:
    """Prune one model that was trained earlier."""
    from gossiplab.export.requests import cell_of, prune_file

    cell = cell_of(strategy, percent, recovery)
    prune_file(model_file, cell, config, overrides or (), out, int8, force, typer.echo)
