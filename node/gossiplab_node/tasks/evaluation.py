"""Has a task measure models on held-out data. Always in fp32, so that a saved model gives the reported figures."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch import nn

from gossiplab_node.errors import InputError
from gossiplab_node.models.modes import evaluating
from gossiplab_node.models.own import unchanged
from gossiplab_node.tasks.dataset import Part
from gossiplab_node.tasks.task import Batches, Task

# Input values in a batch. On a CPU, few enough that a convolutional model's activations stay in the cache.
_BATCH_VALUES = {"cpu": 200_000, "cuda": 4_000_000}


class MetricError(InputError):
    """A user's metric has failed. The training is unharmed."""


def batches(task: Task, part: Part, most: int | None = None) -> Batches:
    """A part of the data, or an evenly spaced sample of at most `most` of it."""
    stride = math.ceil(task.dataset.size(part) / most) if most else 1
    size = stride * max(1, _BATCH_VALUES[task.device.type] // math.prod(task.dataset.input_shape))
    for inputs, labels in task.dataset.evaluation(part, size):
        yield task.model_input(inputs[::stride]), labels[::stride]


@contextmanager
def measuring(model: nn.Module, task: Task) -> Iterator[None]:
    """Readies a model for an evaluation, and afterwards leaves it as it was."""
    with torch.no_grad(), unchanged(model) if task.has_own_model else nullcontext(), evaluating(model):
        yield


def measure(
    models: Sequence[nn.Module], task: Task, part: Part, most: int | None = None
) -> list[dict[str, float]]:
    """Each model's figures on one part of the data, named as the task names them."""
    results, figures = task.evaluate_together(models, part, partial(batches, task, part, most)), []
    for model in models:
        with measuring(model, task):
            figures.append({name: float(value) for name, value in next(results).items()})
    return figures


def evaluate_each(models: Sequence[nn.Module], task: Task, most: int | None) -> list[dict[str, float]]:
    """For each model, its columns in the tables: the test figures, and the objective on validation data if any."""
    column = task.objective.column
    rows = [name_columns(figures, column) for figures in measure(models, task, "test", most)]
    if task.dataset.size("validation"):
        for row, figures in zip(rows, measure(models, task, "validation", most), strict=True):
            row[f"val_{column}"] = name_columns(figures, column)[column]
    return rows


def evaluate(model: nn.Module, task: Task, most: int | None = None) -> dict[str, float]:
    return evaluate_each([model], task, most)[0]


def name_columns(figures: dict[str, float], objective: str) -> dict[str, float]:
    """A task's figures under the names of their columns. All but the objective get the prefix `test_`."""
    columns = {}
    for name, value in figures.items():
        is_column = name.startswith("test_") or (name == objective and name != "loss")
        columns[name if is_column else f"test_{name}"] = value
    if not (objective in columns and "loss" in figures):
        raise InputError(
            f"task: `evaluate` must give `loss` and the objective `{objective}`, "
            f"but its figures became the columns {', '.join(columns)}"
        )
    return columns
