"""The `recalibrate` recovery. Pruning shifts every layer's outputs, so BatchNorm's statistics no longer fit."""

import math

import torch
from torch import nn

from gossiplab_node.models.modes import evaluating
from gossiplab_node.tasks.task import Task

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def recalibrate(model: nn.Module, task: Task, node: int, samples: int) -> None:
    """Estimates BatchNorm's statistics anew, as plain means over batches of the node's own training data.

    No weight changes, and a layer that its author left in `eval()` keeps its statistics.
    """
    norms = [layer for layer in model.modules() if isinstance(layer, _NORMS) and layer.training]
    if not norms:
        return
    momenta = [layer.momentum for layer in norms]
    size = min(task.config.batch_size, task.samples[node])
    with torch.no_grad(), evaluating(model):  # dropout stays off, as it will be in use
        for layer in norms:
            layer.reset_running_stats()
            layer.train().momentum = None
        for step in range(math.ceil(samples / size)):
            task.reseed("recalibrate", node, step)
            task.loss(model, task.batch(node, step))
    for layer, momentum in zip(norms, momenta, strict=True):
        layer.momentum = momentum
