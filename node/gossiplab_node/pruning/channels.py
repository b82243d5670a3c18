"""`slim`: removes channels from a model, so that it is smaller and faster with no sparse kernel.

Channels go in groups: a layer's outputs, with the normalization, depthwise and input channels that follow them,
and those of every layer that is added to them. Torch-Pruning (Fang et al., DepGraph, CVPR 2023) finds the
groups, and ranks channels by their magnitude over the whole group. How many a group keeps depends on the
architecture alone, so the models of all nodes have one shape.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from gossiplab_node.compression.streams import Flags
from gossiplab_node.errors import InputError
from gossiplab_node.pruning.masks import Layer, classifier, without_smallest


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


def group_widths(model: nn.Module, example: Tensor) -> list[int]:
    with _groups(model, example) as groups:
        return [len(group[0].idxs) for group in groups]


def strongest_channels(model: nn.Module, example: Tensor, widths: Sequence[int], norm: float) -> Flags:
    """A flag for each channel of each group, which is set for the `widths` that are kept."""
    from torch_pruning.pruner.importance import GroupMagnitudeImportance

    importance = GroupMagnitudeImportance(p=norm)
    with _groups(model, example) as groups:
        flags = [
            without_smallest(importance(group), len(group[0].idxs) - width)
            for group, width in zip(groups, widths, strict=True)
        ]
    return np.concatenate([np.zeros(0, np.bool_), *flags])


def remove_channels(model: nn.Module, example: Tensor, keep: Flags) -> list[int]:
    """Returns the widths that are left."""
    with _groups(model, example) as groups:
        ends = np.cumsum([len(group[0].idxs) for group in groups], dtype=np.int64)
        kept = np.split(keep, ends)[:-1]
        for group, flags in zip(groups, kept, strict=True):
            if not flags.all():
                group.prune(np.flatnonzero(~flags).tolist())
        with torch.no_grad():
            model(example)
    return [int(flags.sum()) for flags in kept]


def narrow(model: nn.Module, example: Tensor, widths: Sequence[int]) -> None:
    """Gives a fresh model the shape of a slimmed one, whose weights it can then load."""
    if widths:
        full = group_widths(model, example)
        keep = [np.arange(width) < kept for width, kept in zip(full, widths, strict=True)]
        remove_channels(model, example, np.concatenate(keep))


@contextmanager
def _groups(model: nn.Module, example: Tensor) -> Iterator[list[Any]]:
    """All groups but that of the classes. The model keeps its mode, and its frozen parameters stay so."""
    import torch_pruning

    was_training, last = model.training, classifier(model, example)
    frozen = [name for name, parameter in model.named_parameters() if not parameter.requires_grad]
    model.eval().requires_grad_(True)  # the graph is traced through autograd
    try:
        with torch.enable_grad():
            graph = torch_pruning.DependencyGraph().build_dependency(model, example, verbose=False)
        order = {layer: index for index, layer in enumerate(model.modules())}
        groups = graph.get_all_groups(ignored_layers=[last], root_module_types=get_args(Layer))
        yield sorted(groups, key=lambda group: order[group[0].dep.target.module])
    except (RuntimeError, ValueError, IndexError, TypeError, AssertionError) as error:
        raise InputError(
            f"`slim` cannot remove channels from this model: {error}. Its `forward` must not fix a layer's "
            "width: write x.flatten(1), not x.view(-1, 400). `lsp` works on any model"
        ) from error
    finally:
        model.train(was_training)
        for name in frozen:
            model.get_parameter(name).requires_grad_(False)
