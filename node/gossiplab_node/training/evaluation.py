"""Measures a model on held-out data. Always in fp32, so that a saved model gives the reported accuracy."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from gossiplab_node.data.dataset import Part
from gossiplab_node.training import softmax
from gossiplab_node.training.task import Task

# Input values in a batch. On a CPU, few enough that a convolutional model's activations stay in the cache.
_BATCH_VALUES = {"cpu": 200_000, "cuda": 4_000_000}
# Scores that are held at once, of all the softmax models that share a pass over the data.
_SHARED_SCORES = 2_000_000


def _batches(task: Task, part: Part, most: int | None) -> Iterator[tuple[Tensor, Tensor]]:
    stride = math.ceil(task.dataset.size(part) / most) if most else 1
    size = stride * max(1, _BATCH_VALUES[task.device.type] // math.prod(task.dataset.input_shape))
    return ((inputs[::stride], labels[::stride]) for inputs, labels in task.dataset.evaluation(part, size))


def predict(module: nn.Module, task: Task, part: Part, most: int | None = None) -> tuple[Tensor, Tensor]:
    """The model's outputs on a part of the data, or on `most` of its samples, and the labels."""
    task.reseed("evaluation")
    module.eval()
    with torch.no_grad():
        batches = [(module(inputs), labels) for inputs, labels in _batches(task, part, most)]
    module.train()
    return torch.cat([outputs for outputs, _ in batches]), torch.cat([labels for _, labels in batches])


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.max(1).indices == labels).sum()) / len(labels)


def evaluate(module: nn.Module, task: Task, most: int | None = None) -> dict[str, float]:
    """`accuracy`, `test_loss`, `val_accuracy` if a share is held out, and the user's own metrics."""
    outputs, labels = predict(module, task, "test", most)
    figures = {"accuracy": accuracy(outputs, labels), "test_loss": float(task.loss(outputs, labels))}
    if task.dataset.size("validation"):
        figures["val_accuracy"] = accuracy(*predict(module, task, "validation", most))
    return figures | {f"test_{name}": float(metric(outputs, labels)) for name, metric in task.metrics.items()}


def evaluate_each(modules: Sequence[nn.Module], task: Task, most: int | None) -> Iterator[dict[str, float]]:
    """The figures of `evaluate` for each of the nodes' models."""
    if task.metrics or not softmax.applies_to(task):
        yield from (evaluate(module, task, most) for module in modules)
        return
    size = max(1, _SHARED_SCORES // (task.dataset.size("test") * task.dataset.classes))
    for start in range(0, len(modules), size):
        group = modules[start : start + size]
        tested, labels = softmax.scores(group, _batches(task, "test", most))
        rows = [
            {"accuracy": accuracy(s.T, labels), "test_loss": softmax.mean_loss(s, labels)} for s in tested
        ]
        if task.dataset.size("validation"):
            validated, labels = softmax.scores(group, _batches(task, "validation", most))
            for row, scores in zip(rows, validated, strict=True):
                row["val_accuracy"] = accuracy(scores.T, labels)
        yield from rows
