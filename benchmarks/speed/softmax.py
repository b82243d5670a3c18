"""MNIST softmax in plain PyTorch, for the baselines: one flat vector, and batches gathered from shared pixels."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

BATCH, LR = 50, 0.01


class Softmax:
    def __init__(self, data: Path, node: int, nodes: int) -> None:
        pixels, labels = (np.load(data / f"{name}.npy", mmap_mode="r") for name in ("x_train", "y_train"))
        self._pixels = torch.tensor(pixels[node::nodes]).flatten(1)
        self._labels = torch.tensor(labels[node::nodes])
        self.values = torch.zeros(7850)
        self._parameters = [self.values[:7840].view(10, 784).detach(), self.values[7840:].detach()]
        for parameter in self._parameters:
            parameter.requires_grad_()

    def train(self, steps: int) -> None:
        for _ in range(steps):
            batch = torch.randint(len(self._labels), (BATCH,))
            inputs: Tensor = self._pixels.index_select(0, batch).float().mul_(1 / 78.6).sub_(0.424)
            loss = cross_entropy(linear(inputs, *self._parameters), self._labels.index_select(0, batch))
            gradients = torch.autograd.grad(loss, self._parameters)
            for parameter, gradient in zip(self._parameters, gradients, strict=True):
                parameter.data.add_(gradient, alpha=-LR)


def report(train_seconds: float, **figures: float) -> None:
    """A baseline's last line of output."""
    print(json.dumps({"train_seconds": train_seconds} | figures), flush=True)
