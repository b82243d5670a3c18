"""A model of your own. `model.options` arrive as keyword arguments."""

import math

from torch import nn


def build(input_shape: tuple[int, ...], classes: int, width: int = 32) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(input_shape), width),
        nn.GELU(),
        nn.Linear(width, width),
        nn.GELU(),
        nn.Linear(width, classes),
    )
