"""The large workload's model: as many values as ResNet18 has, and next to nothing to train."""

import math

import torch
from torch import nn

RESNET18_VALUES = 11_191_242


def build(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    model = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(input_shape), classes))
    model.ballast = nn.Parameter(torch.randn(RESNET18_VALUES - sum(p.numel() for p in model.parameters())))
    return model
