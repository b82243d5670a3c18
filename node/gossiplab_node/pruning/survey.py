"""Finds out which groups of channels a user's own model can lose.

Torch-Pruning follows channels through torch's common layers, and takes any other operation to leave them in place.
That is wrong for a channel shuffle or for attention heads, and the result may still run. So each group is tried on
a new model: with some of its channels removed, every layer must compute what it computes when those channels are
only ignored.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd
from torch.utils._pytree import tree_leaves

from gossiplab_node.errors import is_out_of_memory
from gossiplab_node.pruning import channels, tracing
from gossiplab_node.pruning.channels import Group, Layout
from gossiplab_node.pruning.recurrent import Recurrent, input_weights
from gossiplab_node.pruning.weights import weight_matrices

TOLERANCE = 0.01
"""The allowed difference, as a share of a layer's largest output. TF32 stays within it, a misplaced channel not."""

_MATRICES = nn.Linear | _ConvNd


def survey(build: Callable[[], nn.Module], batch: Tensor) -> Layout:
    """The layout of the models that `build` returns, with the obstacle of each group that must stay whole."""
    model, example = build(), batch[:1]
    in_training = set(tracing.layers_called(model, example, training=True))
    auxiliary = not in_training.issubset(tracing.layers_called(model, example))
    try:
        layout = channels.find_layout(model, example, auxiliary)
    except Exception as error:  # Torch-Pruning fails in many ways on what it cannot follow
        if is_out_of_memory(error):
            raise
        return Layout()
    with tracing.traced(model, example, auxiliary) as graph:
        obstacles = {group: _known_obstacle(graph, group) for group in layout.groups}
    accepted: list[Group] = []

    def accept(groups: list[Group]) -> None:
        """Tries them together, and halves them until the groups at fault are found."""
        obstacle = _trial(build(), batch, Layout((*accepted, *groups), auxiliary))
        if not obstacle:
            accepted.extend(groups)
        elif len(groups) == 1:
            obstacles[groups[0]] = obstacle
        else:
            accept(groups[: len(groups) // 2])
            accept(groups[len(groups) // 2 :])

    accept([group for group in layout.groups if not obstacles[group]])
    return Layout(tuple(replace(group, obstacle=obstacles[group]) for group in layout.groups), auxiliary)


def _known_obstacle(graph: Any, group: Group) -> str:
    """What keeps the group whole, of the things that need no trial."""
    model = graph.model
    names = {layer: name for name, layer in model.named_modules()}
    owners = Counter(p.data_ptr() for layer in names for p in layer.parameters(recurse=False))
    computed = {weight.layer for weight in weight_matrices(model) if weight.compute is not None}
    for item in channels.coupled_with(graph, group):
        layer = item.dep.target.module
        is_output = graph.is_out_channel_pruning_fn(item.dep.handler)
        if layer not in names:
            continue
        held = f"they pass through `{names[layer]}`, "
        if isinstance(layer, nn.MultiheadAttention) or (isinstance(layer, Recurrent) and is_output):
            return held + f"a {type(layer).__name__}"
        if layer in computed:
            return held + "whose weight is computed from other tensors"
        if any(owners[p.data_ptr()] > 1 or p._backward_hooks for p in layer.parameters(recurse=False)):
            return held + "whose weight is tied to another or has a hook"
        if isinstance(layer, nn.GroupNorm) or channels.is_grouped(layer):
            width = graph.get_out_channels(layer) if is_output else graph.get_in_channels(layer)
            if len(item.idxs) != width or group.fitted(1) == group.width or group.width % group.parts:
                return held + "whose groups cannot all become narrower"
    return ""


def _trial(model: nn.Module, batch: Tensor, layout: Layout) -> str:
    """Removes about a third of each group from the model. Returns what went wrong, or nothing."""
    if not layout.groups:
        return ""
    try:
        return _compare(model, batch, layout)
    except Exception as error:  # the user's `forward` may raise anything on layers of another width
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0]
        return f"without some of them the model fails ({cause}); its `forward` must not fix a layer's width"


def _compare(model: nn.Module, batch: Tensor, layout: Layout) -> str:
    """Returns how the model without some channels differs from the one that ignores them, or nothing."""
    generator, example = torch.Generator().manual_seed(0), batch[:1]
    keep = []
    for group in layout.groups:
        # The width is odd if it can be, which fails a `forward` that takes channels in pairs.
        width = group.fitted(min(2 * group.width // 3 | 1, group.width - group.parts))
        keep.append(group.strongest(torch.rand(group.width, generator=generator), width))

    removed: dict[nn.Module, set[int]] = {}
    with tracing.traced(model, example, layout.auxiliary) as graph:
        for group, flags in zip(layout.groups, keep, strict=True):
            for item in channels.coupled_with(graph, group, (~flags).nonzero()[0].tolist()):
                layer = item.dep.target.module
                if isinstance(layer, _MATRICES) and graph.is_out_channel_pruning_fn(item.dep.handler):
                    removed.setdefault(layer, set()).update(item.idxs)
                elif isinstance(layer, _MATRICES | Recurrent):
                    _ignore_inputs(layer, item.idxs)
    wanted, shapes = _outputs(model, batch), _shapes_in_training(model, batch)

    channels.remove_channels(model, example, layout, keep)
    names = {layer: name for name, layer in model.named_modules()}
    for (layer, before), (_, after) in zip(wanted, _outputs(model, batch), strict=True):
        axis = -1 if isinstance(layer, nn.Linear) else 1
        kept = [channel for channel in range(before.shape[axis]) if channel not in removed.get(layer, ())]
        before = before.movedim(axis, 0)[kept].movedim(0, axis)
        if before.shape != after.shape or (before - after).abs().max() > TOLERANCE * before.abs().max():
            return f"`forward` moves or mixes them on their way to `{names[layer] or 'the output'}`"
    for group, flags in zip(layout.groups, keep, strict=True):
        if len(removed[model.get_submodule(group.root)]) != len(flags) - flags.sum():
            return "`forward` pairs them with each other"
    if _shapes_in_training(model, batch) != shapes:
        return "the model returns them in training"
    return ""


def _ignore_inputs(layer: Any, inputs: Sequence[int]) -> None:
    if isinstance(layer, Recurrent):
        for name in input_weights(layer):
            getattr(layer, name).data[:, inputs] = 0
    elif getattr(layer, "transposed", False):
        layer.weight.data[inputs] = 0
    else:
        layer.weight.data[:, [channel % layer.weight.shape[1] for channel in inputs]] = 0


def _outputs(model: nn.Module, batch: Tensor) -> list[tuple[nn.Module, Tensor]]:
    """Records the outputs of each convolution and linear layer, and of the model.

    Layers that normalize across channels are passed over, since their statistics rightly change with the width.
    """
    outputs: list[tuple[nn.Module, Tensor]] = []
    with ExitStack() as hooks, torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.GroupNorm | nn.LayerNorm | nn.RMSNorm | nn.LocalResponseNorm):
                hooks.enter_context(layer.register_forward_hook(lambda _, inputs, __: inputs[0].clone()))
            elif isinstance(layer, _MATRICES) or layer is model:
                note = layer.register_forward_hook(lambda layer, _, y: outputs.append((layer, y.clone())))
                hooks.enter_context(note)
        tracing.forward(model, batch, training=False)
    return outputs


def _shapes_in_training(model: nn.Module, batch: Tensor) -> list[torch.Size]:
    with torch.no_grad():
        outputs = tracing.forward(model, batch, training=True)
    return [tensor.shape for tensor in tree_leaves(outputs) if isinstance(tensor, Tensor)]
