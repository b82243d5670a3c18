"""`gossiplab prune` and `gossiplab study`."""

from pathlib import Path
from typing import Annotated

import typer

from gossiplab.cli import options
from gossiplab.cli.export import Force, Int8, Target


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


def study(
    folder: options.Folder,
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as pruning.percents=[50,90].")
    ] = None,
    runtime: options.Runtime = "",
    workers: options.Workers = None,
) -> None:
    """Change a run's pruning study, and measure the new cells. Nothing is trained again."""
    from gossiplab.cli.run import resume
    from gossiplab.export.requests import add_cells

    add_cells(folder, overrides or ())
    resume(folder, runtime=runtime, workers=workers)
