"""Tries a study's cells on the untrained model, so that what would fail after the training fails before it."""

from collections.abc import Sequence
from contextlib import suppress

from torch import nn

from gossiplab_node.config.pruning import Cell
from gossiplab_node.errors import InputError
from gossiplab_node.pruning.compact import unpack_model
from gossiplab_node.pruning.evaluator import Evaluator
from gossiplab_node.pruning.finetuning import Federation
from gossiplab_node.pruning.weights import weight_matrices


def rehearse(evaluator: Evaluator, model: nn.Module, cells: Sequence[Cell]) -> None:
    """Makes each strategy's highest percentage with one step of each recovery, and reads its file back.

    Under `slim` each percentage gives other widths, so all are made.
    """
    kinds = {
        (cell.strategy, cell.recovery, cell.percent if cell.strategy == "slim" else None): cell
        for cell in sorted(cells)
    }
    for cell in kinds.values():
        # A node that is alone never waits, so one `send` runs the coroutine to its end.
        with suppress(StopIteration):
            _try_cell(evaluator, model, cell).send(None)


async def _try_cell(evaluator: Evaluator, model: nn.Module, cell: Cell) -> None:
    pruner = await evaluator.make(model, cell, 0, Federation(), brief=True)
    blueprint, state = unpack_model(evaluator.pack(pruner, evaluator.config.int8))
    evaluator.costs(evaluator.build(state, blueprint))


def require_slimmable(evaluator: Evaluator, model: nn.Module) -> None:
    """Raises InputError if `slim` would remove nothing from a model that is more than a classifier."""
    groups, matrices = evaluator.layout.groups, weight_matrices(model)
    if len(matrices) == 1 or any(not group.obstacle for group in groups):
        return
    if groups:
        causes = [
            f"The outputs of `{group.root}` must stay, because {group.obstacle}." for group in groups[:3]
        ]
    else:
        names = {layer: name or type(layer).__name__ for name, layer in model.named_modules()}
        layers = dict.fromkeys(f"`{names[w.layer]}` ({type(w.layer).__name__})" for w in matrices)
        causes = [
            f"It finds no hidden convolution or linear layer that it can follow among {', '.join(layers)}."
        ]
    raise InputError(
        f"pruning: `slim` cannot remove any channel from this model. {' '.join(causes)} "
        "Use `lsp`, which sets channels to zero"
    )
