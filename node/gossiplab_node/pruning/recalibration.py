"""The `recalibrate` recovery. Pruning shifts every layer's outputs, so BatchNorm's statistics no longer fit."""

import math

import torch
from torch import nn

from gossiplab_node.training.task import Task

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def recalibrate(model: nn.Module, task: Task, node: int, samples: int) -> None:
    """Estimates them anew, as plain means over batches of the node's own training data. No weight changes."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _NORMS)}
    if not momenta:
        return
    model.eval()  # dropout stays off, as it will be in use
    for layer in momenta:
        layer.reset_running_stats()
        layer.train().momentum = None
    size = min(task.config.batch_size, task.samples[node])
    with torch.no_grad():
        for step in range(math.ceil(samples / size)):
            task.reseed("recalibrate", node, step)
            model(task.dataset.batch(node, step, size)[0])
    for layer, momentum in momenta.items():
        layer.momentum = momentum
    model.train()
