"""Shows Torch-Pruning a recurrent layer as one step, which can lose inputs and keeps its hidden units.

Torch-Pruning would otherwise follow the layer's gates through every time step, and fail on them.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

Recurrent = nn.RNNBase | nn.RNNCellBase


def input_weights(layer: nn.Module) -> list[str]:
    """The names of the matrices that take the layer's inputs."""
    return [name for name in ("weight_ih", "weight_ih_l0", "weight_ih_l0_reverse") if hasattr(layer, name)]


class RecurrentPruner:
    """Has the methods of Torch-Pruning's `BasePruningFunc` that its graph calls."""

    def prune_in_channels(self, layer: Any, channels: Sequence[int]) -> None:
        kept = sorted(set(range(layer.input_size)) - set(channels))
        for name in input_weights(layer):
            setattr(layer, name, nn.Parameter(getattr(layer, name).detach()[:, kept]))
        layer.input_size = len(kept)

    def prune_out_channels(self, layer: Any, channels: Sequence[int]) -> None:
        raise ValueError(f"a {type(layer).__name__} cannot lose hidden units")

    def get_in_channels(self, layer: Any) -> int:
        return int(layer.input_size)

    def get_out_channels(self, layer: Any) -> int:
        directions = 2 if getattr(layer, "bidirectional", False) else 1
        return int(directions * (getattr(layer, "proj_size", 0) or layer.hidden_size))


@contextmanager
def as_single_steps(model: nn.Module) -> Iterator[dict[type, RecurrentPruner]]:
    """Gives the pruners to register. Meanwhile autograd records one operation for each call of such a layer."""
    layers = [layer for layer in model.modules() if isinstance(layer, Recurrent)]
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(_join))
        yield {type(layer): RecurrentPruner() for layer in layers}


def _join(layer: nn.Module, inputs: Any, outputs: Any) -> Any:
    leaves, structure = tree_flatten(outputs)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, Tensor) and leaf.is_floating_point()]
    source = tree_leaves(inputs)[0]
    if not source.requires_grad:
        source = source.detach().requires_grad_()
    joined = _Step.apply(source, *(leaves[place].detach() for place in places))
    for place, tensor in zip(places, joined, strict=True):
        leaves[place] = tensor
    return tree_unflatten(leaves, structure)


class _Step(torch.autograd.Function):
    """It is only traced, so it needs no backward pass."""

    @staticmethod
    def forward(context: Any, source: Tensor, *outputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.clone() for output in outputs)
