"""Measures a model on held-out data. Always in fp32, so that a saved model gives the reported accuracy."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError
from gossiplab_node.models.modes import evaluating
from gossiplab_node.models.own import unchanged
from gossiplab_node.tasks import softmax
from gossiplab_node.tasks.dataset import Part
from gossiplab_node.tasks.task import Task

log = logging.getLogger(__name__)

# Input values in a batch. On a CPU, few enough that a convolutional model's activations stay in the cache.
_BATCH_VALUES = {"cpu": 200_000, "cuda": 4_000_000}
# Scores that are held at once, of all the softmax models that share a pass over the data.
_SHARED_SCORES = 2_000_000


class MetricError(InputError):
    """A user's metric has failed. The training is unharmed."""


def _batches(task: Task, part: Part, most: int | None) -> Iterator[tuple[Tensor, Tensor]]:
    stride = math.ceil(task.dataset.size(part) / most) if most else 1
    size = stride * max(1, _BATCH_VALUES[task.device.type] // math.prod(task.dataset.input_shape))
    for inputs, labels in task.dataset.evaluation(part, size):
        yield task.model_input(inputs[::stride]), labels[::stride]


def predict(module: nn.Module, task: Task, part: Part, most: int | None = None) -> tuple[Tensor, Tensor]:
    """The model's outputs on a part of the data, or on `most` of its samples, and the labels."""
    task.reseed("evaluation")
    with torch.no_grad(), unchanged(module) if task.has_own_model else nullcontext(), evaluating(module):
        batches = [(module(inputs), labels) for inputs, labels in _batches(task, part, most)]
    return torch.cat([outputs for outputs, _ in batches]), torch.cat([labels for _, labels in batches])


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.max(1).indices == labels).sum()) / len(labels)


def evaluate(module: nn.Module, task: Task, most: int | None = None) -> dict[str, float]:
    """`accuracy`, `test_loss`, `val_accuracy` if a share is held out, and the user's own metrics."""
    outputs, labels = predict(module, task, "test", most)
    figures = {
        "accuracy": accuracy(outputs, labels),
        "test_loss": float(task.loss(outputs.clone(), labels.clone())),
    }
    if task.dataset.size("validation"):
        figures["val_accuracy"] = accuracy(*predict(module, task, "validation", most))
    return figures | own_metrics(task, outputs, labels)


def own_metrics(task: Task, outputs: Tensor, labels: Tensor) -> dict[str, float]:
    """Each metric gets its own copies and its own random stream, so that none can change another's value."""
    figures = {}
    for name, metric in task.metrics.items():
        task.reseed("metric", name)
        try:
            value = metric(outputs.clone(), labels.clone())
        except Exception as error:
            log.exception("the metric %s failed", name)
            raise MetricError(f"train.metrics: `{name}` raised {type(error).__name__}: {error}") from None
        try:
            figures[f"test_{name}"] = float(value)
        except (TypeError, ValueError, RuntimeError):
            found = f"{tuple(value.shape)} values" if hasattr(value, "shape") else type(value).__name__
            raise MetricError(
                f"train.metrics: `{name}` must return one number, but returned {found}"
            ) from None
    return figures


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
