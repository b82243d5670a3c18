"""Pruning that sets weights to zero (Masci, Politecnico di Torino, 2024, section 2).

It covers the weights of convolutions and linear layers, and leaves biases and normalization layers alone. The
masks equal those of `torch.nn.utils.prune`, up to ties, which are broken by position here. A selection is one
flag for each of these weights, in order, which is set where the weight is kept.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gossiplab_node.compression.streams import Flags

Layer = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d


def prunable_weights(model: nn.Module) -> list[nn.Parameter]:
    """A tied weight counts once."""
    weights = (layer.weight for layer in model.modules() if isinstance(layer, Layer))
    return list({id(weight): weight for weight in weights if isinstance(weight, nn.Parameter)}.values())


def layer_calls(model: nn.Module, example: Tensor) -> list[tuple[Layer, int]]:
    """The convolutions and linear layers in the order in which they run, with their numbers of outputs."""
    calls: list[tuple[Layer, int]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, _, outputs: calls.append((layer, outputs.numel())))
        for layer in model.modules()
        if isinstance(layer, Layer)
    ]
    was_training = model.training
    with torch.no_grad():
        model.eval()(example)
    model.train(was_training)
    for hook in hooks:
        hook.remove()
    return calls


def classifier(model: nn.Module, example: Tensor) -> Layer | None:
    """The layer that runs last, whose outputs are the classes."""
    calls = layer_calls(model, example)
    return calls[-1][0] if calls else None


def without_smallest(scores: Tensor, count: int) -> Flags:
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


def local_structured(weights: Sequence[Tensor], share: float, norm: float, spared: object) -> Flags:
    """LSP: drops the output channels of smallest norm from each weight but the `spared` one."""
    flags = []
    for weight in weights:
        norms = torch.linalg.vector_norm(weight.detach().flatten(1), norm, dim=1)
        count = 0 if weight is spared else round(share * len(weight))
        flags.append(without_smallest(norms, count).repeat(weight[0].numel()))
    return np.concatenate(flags)


def at_random(weights: Sequence[Tensor], share: float, seed: int) -> Flags:
    """The control. Under one seed, what a smaller share drops, a larger one drops too."""
    draws = np.random.default_rng(seed).random(sum(weight.numel() for weight in weights))
    return without_smallest(torch.from_numpy(draws), round(share * len(draws)))


def dropped_entries(weights: Sequence[Tensor], keep: Flags) -> list[Tensor]:
    """For each weight, a mask of its shape that is set where `keep` is not."""
    parts = torch.from_numpy(~keep).split([weight.numel() for weight in weights])
    return [part.view(w.shape).to(w.device) for w, part in zip(weights, parts, strict=True)]
