"""Measures a model on held-out data. Always in fp32, so that a saved model gives the reported accuracy."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from gossiplab_node.training.task import Task

# Input values in a batch: few enough that a convolutional model's activations stay in the CPU's cache.
_BATCH_VALUES = 400_000


def predict(
    module: nn.Module, task: Task, part: Literal["test", "validation", "train"]
) -> tuple[Tensor, Tensor]:
    """The model's outputs on a whole part of the data, and the labels."""
    size = max(1, _BATCH_VALUES // math.prod(task.dataset.input_shape))
    task.reseed("evaluation")
    module.eval()
    with torch.no_grad():
        batches = [(module(inputs), labels) for inputs, labels in task.dataset.evaluation(part, size)]
    module.train()
    return torch.cat([outputs for outputs, _ in batches]), torch.cat([labels for _, labels in batches])


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.argmax(1) == labels).sum()) / len(labels)


def evaluate(module: nn.Module, task: Task) -> dict[str, float]:
    """`accuracy`, `test_loss`, `val_accuracy` if a share is held out, and the user's own metrics."""
    outputs, labels = predict(module, task, "test")
    figures = {"accuracy": accuracy(outputs, labels), "test_loss": float(task.loss(outputs, labels))}
    if len(task.dataset.split.validation):
        figures["val_accuracy"] = accuracy(*predict(module, task, "validation"))
    return figures | {f"test_{name}": float(metric(outputs, labels)) for name, metric in task.metrics.items()}
