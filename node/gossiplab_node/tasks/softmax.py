"""Softmax regression under cross-entropy on a CPU, written out.

The model is so small that autograd and torch's dispatcher take several times as long as its arithmetic. Scores
are laid out as (classes, samples), since a reduction over an innermost axis of 10 is not vectorized.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import nn

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.train import LossConfig
from gossiplab_node.tasks.classification import Classification, accuracy
from gossiplab_node.tasks.dataset import Part
from gossiplab_node.tasks.task import Batches

# Scores that are held at once, of all the models that share a pass over the data.
_SHARED_SCORES = 2_000_000


class SoftmaxRegression(Classification):
    @staticmethod
    def suits(experiment: Experiment, device: torch.device) -> bool:
        is_plain = experiment.train.loss == LossConfig() and experiment.train.precision != "bf16"
        return experiment.model.name == "softmax" and is_plain and device.type == "cpu"

    @np.errstate(all="ignore")  # a run that diverges is told so by its weights
    def backward(self, model: nn.Module, node: int, step: int) -> float:
        """For scores s = Wx + b and p = softmax(s) − onehot(y): ∂W = mean of p·xᵀ, and ∂b = mean of p."""
        weight, bias = model._parameters.values()
        assert weight is not None and bias is not None
        inputs, labels = self.dataset.batch_arrays(node, step, self.config.batch_size)
        count = len(labels)
        inputs = inputs.reshape(count, -1)
        scores = weight.detach().numpy() @ inputs.T
        scores += bias.detach().numpy()[:, None]
        scores -= np.maximum.reduce(scores)
        true = labels * count + np.arange(count)
        errors = np.exp(scores)
        totals = np.add.reduce(errors)
        loss = float(np.add.reduce(np.log(totals) - scores.take(true))) / count
        errors /= totals * count
        errors.ravel()[true] -= 1 / count
        weight.grad, bias.grad = torch.from_numpy(errors @ inputs), torch.from_numpy(np.add.reduce(errors, 1))
        return loss

    def evaluate_together(
        self, models: Sequence[nn.Module], part: Part, batches: Callable[[], Batches]
    ) -> Iterator[dict[str, float]]:
        """The models of a group take their turns on a batch while it is in the cache.

        One product for all of them would be a little faster, but its last bits would depend on their number.
        """
        if self.config.metrics:
            yield from super().evaluate_together(models, part, batches)
            return
        size = max(1, _SHARED_SCORES // (self.dataset.size(part) * self.dataset.classes))
        for start in range(0, len(models), size):
            group = models[start : start + size]
            weights = [model.get_parameter("weight") for model in group]
            products, classes = [], []
            for inputs, labels in batches():
                columns = inputs.flatten(1).T
                products.append([weight.mm(columns) for weight in weights])
                classes.append(labels)
            labels = torch.cat(classes)
            for model, *parts in zip(group, *products, strict=True):
                scores = torch.cat(parts, 1).add_(model.get_parameter("bias")[:, None])
                loss = -float(scores.log_softmax(0).gather(0, labels[None]).mean())
                yield {"accuracy": accuracy(scores.T, labels), "loss": loss}
