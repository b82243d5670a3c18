"""Pruning that sets weights to zero (Masci, Politecnico di Torino, 2024, section 2).

The masks equal those of `torch.nn.utils.prune`, up to ties, which are broken by position here. A selection is one
flag for each entry of the given weights, in order, which is set where the entry is kept.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.streams import Flags


def without_smallest(scores: Tensor, count: int) -> Flags:
    """Keeps all but the `count` smallest scores. Of equal scores, the first are dropped."""
    values = scores.numpy(force=True).reshape(-1)
    if not count:
        return np.ones(len(values), np.bool_)
    threshold = np.partition(values, count - 1)[count - 1]
    keep: Flags = ~(values < threshold)
    keep[np.flatnonzero(values == threshold)[: count - (len(keep) - np.count_nonzero(keep))]] = False
    return keep


def global_unstructured(weights: Sequence[Tensor], share: float) -> Flags:
    """GUP: drops the smallest |w| of the whole model."""
    magnitudes = torch.cat([weight.detach().reshape(-1) for weight in weights]).abs_()
    return without_smallest(magnitudes, round(share * len(magnitudes)))


def local_unstructured(weights: Sequence[Tensor], share: float) -> Flags:
    """LUP: drops the smallest |w| of each layer."""
    return np.concatenate([global_unstructured([weight], share) for weight in weights])


def local_structured(weights: Sequence[Tensor], share: float, norm: float, axes: Sequence[int]) -> Flags:
    """LSP: drops the output channels of smallest norm from each weight, which has them along its one of `axes`."""
    flags = []
    for weight, axis in zip(weights, axes, strict=True):
        channels = weight.movedim(axis, 0)
        norms = torch.linalg.vector_norm(channels.flatten(1), norm, dim=1)
        keep = without_smallest(norms, round(share * len(channels))).repeat(channels[0].numel())
        flags.append(np.moveaxis(keep.reshape(channels.shape), 0, axis).reshape(-1))
    return np.concatenate(flags)


def at_random(weights: Sequence[Tensor], share: float, seed: int) -> Flags:
    """Drops weights at random, as a control. Under one seed, what a smaller share drops, a larger one drops too."""
    draws = np.random.default_rng(seed).random(sum(weight.numel() for weight in weights))
    return without_smallest(torch.from_numpy(draws), round(share * len(draws)))
