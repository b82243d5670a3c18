"""Softmax regression under cross-entropy on a CPU, written out.

The model is so small that autograd and torch's dispatcher take several times as long as its arithmetic. Scores
are laid out as (classes, samples), since a reduction over an innermost axis of 10 is not vectorized.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gossiplab_node.tasks.task import Task


def applies_to(task: Task) -> bool:
    return (task.experiment.model.name, task.config.loss, task.device.type) == (
        "softmax",
        "cross_entropy",
        "cpu",
    )


class SoftmaxGradient:
    """For scores s = Wx + b and p = softmax(s) − onehot(y): ∂W = mean of p·xᵀ, and ∂b = mean of p."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight.detach().numpy(), bias.detach().numpy()[:, None]

    @np.errstate(all="ignore")  # a run that diverges is told so by its weights
    def __call__(self, inputs: NDArray[np.float32], labels: NDArray[np.int64]) -> tuple[float, list[Tensor]]:
        """The batch's mean loss, and its gradients."""
        count = len(labels)
        inputs = inputs.reshape(count, -1)
        scores = self._weight @ inputs.T
        scores += self._bias
        scores -= np.maximum.reduce(scores)
        true = labels * count + np.arange(count)
        errors = np.exp(scores)
        totals = np.add.reduce(errors)
        loss = float(np.add.reduce(np.log(totals) - scores.take(true))) / count
        errors /= totals * count
        errors.ravel()[true] -= 1 / count
        return loss, [torch.from_numpy(errors @ inputs), torch.from_numpy(np.add.reduce(errors, 1))]


def scores(
    modules: Sequence[nn.Module], batches: Iterable[tuple[Tensor, Tensor]]
) -> tuple[Iterator[Tensor], Tensor]:
    """Each model's scores, and the labels. All take their turn on a batch while it is in the cache.

    One product for all models would be a little faster, but its last bits would depend on their number.
    """
    weights = [module.get_parameter("weight").detach() for module in modules]
    biases = [module.get_parameter("bias").detach()[:, None] for module in modules]
    products, labels = [], []
    for inputs, classes in batches:
        columns = inputs.flatten(1).T
        products.append([weight.mm(columns) for weight in weights])
        labels.append(classes)
    each = (torch.cat(parts, 1).add_(bias) for bias, *parts in zip(biases, *products, strict=True))
    return each, torch.cat(labels)


def mean_loss(scores: Tensor, labels: Tensor) -> float:
    return -float(scores.log_softmax(0).gather(0, labels[None]).mean())
