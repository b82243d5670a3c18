"""A loss, a metric and an optimizer of your own."""

import torch
from torch import Tensor, nn


def focal_loss(outputs: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy that counts well-classified samples for less (Lin et al., ICCV 2017)."""
    losses = nn.functional.cross_entropy(outputs, labels, reduction="none")
    return ((1 - torch.exp(-losses)) ** 2 * losses).mean()


def worst_recall(outputs: Tensor, labels: Tensor) -> float:
    """The accuracy on the hardest class. It becomes the column `test_worst_recall`."""
    correct = (outputs.argmax(1) == labels).float()
    return min(float(correct[labels == label].mean()) for label in labels.unique())


def rmsprop(parameters: list[nn.Parameter], lr: float) -> torch.optim.Optimizer:
    return torch.optim.RMSprop(parameters, lr, alpha=0.9)
