"""Models that take inputs of any shape, as one vector."""

import math
from itertools import pairwise
from typing import Annotated

from torch import Tensor, nn

from gossiplab_node.config.units import AsList, Count


class SoftmaxRegression(nn.Linear):
    """One linear layer, started at zero. The softmax itself is part of the loss."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1))


def softmax(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    return SoftmaxRegression(math.prod(input_shape), classes)


def mlp(
    input_shape: tuple[int, ...], classes: int, hidden: Annotated[tuple[Count, ...], AsList] = (128,)
) -> nn.Module:
    return nn.Sequential(nn.Flatten(), *dense_layers(math.prod(input_shape), *hidden, classes))


def dense_layers(*widths: int) -> list[nn.Module]:
    """Linear layers with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return layers[:-1]
