"""Classification: the model gives a score for each class, and is judged by its accuracy."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.objective import ACCURACY
from gossiplab_node.errors import InputError
from gossiplab_node.extensions import with_options
from gossiplab_node.plugins import is_plugin, load_plugin, split_plugin
from gossiplab_node.tasks.dataset import Part
from gossiplab_node.tasks.evaluation import MetricError
from gossiplab_node.tasks.task import Batches, Task

log = logging.getLogger(__name__)

# A ruined model has this many times the loss of a guess, and corrects at most this share of a guess's errors.
_LOSS_OVER_GUESS, _GAIN_OVER_GUESS = 3, 0.15
# A dead model's mean recall is also at most this many times a guess's.
_RECALL_OVER_GUESS = 1.5


class Classification(Task):
    """The default task. It reads `train.loss` and `train.metrics`, and takes the arguments of `Task`.

    Example:
        >>> class Mixup(Classification):
        ...     def batch(self, node, step):
        ...         inputs, labels = super().batch(node, step)
        ...         return inputs.lerp(inputs.roll(1, 0), 0.2), labels
    """

    objective = ACCURACY

    def __init__(self, experiment: Experiment, data: Path, device: torch.device) -> None:
        super().__init__(experiment, data, device)
        name, options = self.config.loss.name, self.config.loss.options
        function = self._load(name) if is_plugin(name) else nn.functional.cross_entropy
        if "weight" in options and not is_plugin(name):
            options = options | {"weight": torch.tensor(options["weight"], device=device).float()}
        self._criterion: Callable[..., Tensor] = with_options(name, function, ("outputs", "labels"), options)
        self._metrics = {split_plugin(metric)[1]: self._load(metric) for metric in self.config.metrics}

    def loss(self, model: Callable[..., Any], batch: Any) -> Tensor:
        inputs, labels = batch
        return self._criterion(model(inputs), labels)

    def evaluate(self, model: nn.Module, part: Part, batches: Batches) -> dict[str, float]:
        outputs, labels = _predict(model, batches)
        loss = self._criterion(outputs.clone(), labels.clone())
        figures = {"accuracy": accuracy(outputs, labels), "loss": float(loss)}
        return figures | self._measure(outputs, labels) if part == "test" else figures

    def check_outputs(self, outputs: Any, samples: int) -> None:
        expected = (samples, self.dataset.classes)
        if not isinstance(outputs, Tensor) or outputs.shape != expected:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(
                f"model: it must return a score for each class, {expected}, but returned {found}"
            )

    def rehearse(self, model: nn.Module, batches: Batches) -> None:
        """Gives the metrics all the test labels, and real outputs that are rearranged so that most are right.

        A sound metric may fail on a sample that lacks a class, or on a model that never predicts one.
        """
        outputs, _ = _predict(model, batches)
        labels = torch.cat([labels for _, labels in self.dataset.evaluation("test", 1024)])
        rows = torch.arange(len(labels), device=labels.device)
        outputs = outputs[rows % len(outputs)]
        best, wanted = outputs.argmax(1), (labels + (rows % 7 == 6)) % outputs.shape[1]
        outputs[rows, best], outputs[rows, wanted] = outputs[rows, wanted], outputs[rows, best]
        self._measure(outputs, labels)

    def has_collapsed(self, model: nn.Module, batches: Batches, loss: float, leapt: bool) -> bool:
        """A high loss alone proves nothing, since unscaled inputs give one to a model that classifies well."""
        classes = self.dataset.classes
        is_high = not is_plugin(self.config.loss.name) and loss > _LOSS_OVER_GUESS * math.log(classes)
        if not (is_high or leapt):
            return False
        outputs, labels = _predict(model, batches)
        if is_high and 1 - accuracy(outputs, labels) > (1 - _GAIN_OVER_GUESS) * (1 - 1 / classes):
            return True
        recalls = [accuracy(outputs[labels == label], labels[labels == label]) for label in labels.unique()]
        guess = 1 / len(recalls)
        return leapt and fmean(recalls) < min(
            _RECALL_OVER_GUESS * guess, guess + _GAIN_OVER_GUESS * (1 - guess)
        )

    def _load(self, reference: str) -> Any:
        self.reseed("plugins")
        return load_plugin(reference)

    def _measure(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        """Each metric gets its own copies and its own random stream, so that none can change another's value."""
        figures = {}
        for name, metric in self._metrics.items():
            self.reseed("metric", name)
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


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.max(1).indices == labels).sum()) / len(labels)


def _predict(model: nn.Module, batches: Batches) -> tuple[Tensor, Tensor]:
    outputs, labels = zip(*((model(inputs), labels) for inputs, labels in batches), strict=True)
    return torch.cat(outputs), torch.cat(labels)
