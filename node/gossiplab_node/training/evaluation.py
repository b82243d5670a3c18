"""Measures a model on held-out data. Always in fp32, so that a saved model gives the reported accuracy."""

import math

import torch
from torch import Tensor, nn

from gossiplab_node.data.dataset import Part
from gossiplab_node.training.task import Task

# Input values in a batch. On a CPU, few enough that a convolutional model's activations stay in the cache.
_BATCH_VALUES = {"cpu": 200_000, "cuda": 4_000_000}


def predict(module: nn.Module, task: Task, part: Part, most: int | None = None) -> tuple[Tensor, Tensor]:
    """The model's outputs on a part of the data, or on `most` of its samples, and the labels."""
    stride = math.ceil(task.dataset.size(part) / most) if most else 1
    size = stride * max(1, _BATCH_VALUES[task.device.type] // math.prod(task.dataset.input_shape))
    task.reseed("evaluation")
    module.eval()
    with torch.no_grad():
        batches = [(module(x[::stride]), y[::stride]) for x, y in task.dataset.evaluation(part, size)]
    module.train()
    return torch.cat([outputs for outputs, _ in batches]), torch.cat([labels for _, labels in batches])


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.argmax(1) == labels).sum()) / len(labels)


def evaluate(module: nn.Module, task: Task, most: int | None = None) -> dict[str, float]:
    """`accuracy`, `test_loss`, `val_accuracy` if a share is held out, and the user's own metrics."""
    outputs, labels = predict(module, task, "test", most)
    figures = {"accuracy": accuracy(outputs, labels), "test_loss": float(task.loss(outputs, labels))}
    if task.dataset.size("validation"):
        figures["val_accuracy"] = accuracy(*predict(module, task, "validation", most))
    return figures | {f"test_{name}": float(metric(outputs, labels)) for name, metric in task.metrics.items()}
