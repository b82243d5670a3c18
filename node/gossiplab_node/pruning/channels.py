"""`slim`: removes channels from a model, so that it is smaller and faster with no sparse kernel.

Channels go in groups: a layer's outputs, with the normalization, depthwise and input channels that follow them,
and those of every layer that is added to them. Torch-Pruning (Fang et al., DepGraph, CVPR 2023) finds the
groups, and ranks channels by their magnitude over the whole group. How many a group keeps depends on the
architecture alone, so the models of all nodes have one shape.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd
from torch.nn.modules.instancenorm import _InstanceNorm

from gossiplab_node.compression.streams import Flags
from gossiplab_node.pruning.masks import without_smallest
from gossiplab_node.pruning.tracing import Layer, layers_called, traced


@dataclass(frozen=True)
class Group:
    """Channels that can only be removed together."""

    root: str
    """The name of a layer whose outputs they are."""
    width: int
    parts: int = 1
    """GroupNorm and grouped convolutions cut the channels into parts, which must stay equally wide."""
    aligned: bool = False
    """Whether all parts must lose the same positions, as a grouped convolution needs."""
    obstacle: str = ""
    """Why none of the channels can be removed, if that is so."""

    def fitted(self, width: int) -> int:
        """The nearest width that the parts allow. With one channel to a part, a convolution would be depthwise."""
        least = 2 if self.aligned else 1
        return min(self.width, self.parts * max(least, round(width / self.parts)))

    def strongest(self, scores: Tensor, width: int) -> Flags:
        """Flags for the `width` channels that are kept."""
        parts = scores.view(self.parts, -1)
        if self.aligned:
            parts = parts.sum(0).expand_as(parts)
        return np.concatenate([without_smallest(part, len(part) - width // self.parts) for part in parts])


@dataclass(frozen=True)
class Layout:
    """The groups of a model as it is built: all but that of its outputs, in the order of the model's layers."""

    groups: tuple[Group, ...] = ()
    auxiliary: bool = False
    """Whether they take in layers that run only in training, such as an auxiliary head."""

    def widths(self, share: float, taper: float) -> list[int]:
        """What is left of each group. The share is of the channels in the groups that can lose any."""
        free = [group for group in self.groups if not group.obstacle]
        planned = dict(zip(free, planned_widths([group.width for group in free], share, taper), strict=True))
        return [group.fitted(planned.get(group, group.width)) for group in self.groups]


def planned_widths(widths: Sequence[int], share: float, taper: float) -> list[int]:
    """Widths that leave about 1 - `share` of all channels, in proportion to width ^ (1 - `taper`).

    Wide layers hold most of a model's redundancy, so with a taper they give up more.
    """
    full = np.array(widths, np.float64)
    low, high = 0.0, float(max(widths, default=1))
    for _ in range(60):
        factor = (low + high) / 2
        wanted = np.minimum(full, factor * full ** (1 - taper))
        low, high = (factor, high) if wanted.sum() < (1 - share) * full.sum() else (low, factor)
    return [_rounded(round(kept, 6), width) for kept, width in zip(wanted.tolist(), widths, strict=True)]


def _rounded(kept: float, width: int) -> int:
    """Vector units take 16 floats at once, so 17 channels cost as much as 32. Narrow layers go by less."""
    unit = 16 if width >= 64 else 8 if width >= 32 else 4
    return width if kept >= width else min(width, max(unit, unit * round(kept / unit)))


def find_layout(model: nn.Module, example: Tensor, auxiliary: bool = False) -> Layout:
    """Finds the model's groups of channels. Whether they can really lose any is for `survey` to find out."""
    last = layers_called(model, example)[-1:]
    names = {layer: name for name, layer in model.named_modules()}
    with traced(model, example, auxiliary) as graph:
        found = graph.get_all_groups(ignored_layers=last, root_module_types=get_args(Layer))
        by_root = {group[0].dep.target.module: group for group in found}
        groups = [_described(name, by_root[layer]) for layer, name in names.items() if layer in by_root]
    return Layout(tuple(groups), auxiliary)


def _described(root: str, coupled: Any) -> Group:
    width, layers = len(coupled[0].idxs), [item.dep.target.module for item in coupled]
    norms = [layer.num_groups for layer in layers if isinstance(layer, nn.GroupNorm)]
    convolutions = [layer.groups for layer in layers if is_grouped(layer)]
    return Group(root, width, math.lcm(*norms, *convolutions), aligned=bool(convolutions))


def is_grouped(layer: object) -> bool:
    """Whether it is a convolution in groups. A depthwise one is not, since it loses whole groups."""
    return isinstance(layer, _ConvNd) and 1 < layer.groups < layer.out_channels


def strongest_channels(
    model: nn.Module, example: Tensor, layout: Layout, widths: Sequence[int], norm: float
) -> Flags:
    """A flag for each channel of each group, which is set for the `widths` that are kept."""
    from torch_pruning.pruner.importance import GroupMagnitudeImportance

    importance = GroupMagnitudeImportance(p=norm)
    flags = []
    with traced(model, example, layout.auxiliary) as graph:
        for group, width in zip(layout.groups, widths, strict=True):
            if group.obstacle:
                flags.append(np.ones(group.width, np.bool_))
            else:
                flags.append(group.strongest(importance(coupled_with(graph, group)), width))
    return np.concatenate(flags)


def remove_channels(model: nn.Module, example: Tensor, layout: Layout, keep: Sequence[Flags]) -> None:
    """Changes the model in place. `keep` has an array for each group, which flags the channels that stay."""
    with traced(model, example, layout.auxiliary) as graph:
        for group, flags in zip(layout.groups, keep, strict=True):
            if not flags.all():
                _cut(model, coupled_with(graph, group, np.flatnonzero(~flags).tolist()))


def narrow(model: nn.Module, example: Tensor, widths: Sequence[int], auxiliary: bool) -> None:
    """Gives a fresh model the shape of a slimmed one, whose weights it can then load."""
    if widths:
        layout = find_layout(model, example, auxiliary)
        keep = [np.arange(group.width) < width for group, width in zip(layout.groups, widths, strict=True)]
        remove_channels(model, example, layout, keep)


def coupled_with(graph: Any, group: Group, channels: list[int] | None = None) -> Any:
    """Each layer that holds these channels of the group, by default all, with their positions in that layer."""
    root = graph.model.get_submodule(group.root)
    pruner = graph.get_pruner_of_module(root)
    if channels is None:
        channels = list(range(pruner.get_out_channels(root)))
    return graph.get_pruning_group(root, pruner.prune_out_channels, channels)


def _cut(model: nn.Module, coupled: Any) -> None:
    """Removes the channels.

    Torch-Pruning alone forgets InstanceNorm's statistics and RMSNorm's shape, and reorders LayerNorm's weights.
    """
    mended = []
    for item in coupled:
        layer = item.dep.target.module
        if isinstance(layer, _InstanceNorm | nn.LayerNorm):
            for name in ("weight", "bias", "running_mean", "running_var"):
                tensor = getattr(layer, name, None)
                if tensor is not None:
                    kept = sorted(set(range(tensor.shape[-1])) - set(item.idxs))
                    mended.append((layer, name, tensor.detach()[..., kept]))
    coupled.prune()
    for layer, name, values in mended:
        getattr(layer, name).data = values
    for layer in model.modules():
        if isinstance(layer, nn.RMSNorm) and layer.weight is not None:
            layer.normalized_shape = tuple(layer.weight.shape)
