"""All that a user's model may hold beside plain trainable weights."""

import torch
from torch import nn

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64"
SHAPES = {"scalar": (), "empty": (0, 2), "block": (2, 1, 3)}


def constants():
    return {
        f"{dtype}_{name}": torch.full(shape, 7 / 3, dtype=torch.float64).to(getattr(torch, dtype))
        for dtype in DTYPES.split()
        for name, shape in SHAPES.items()
    } | {"mask": torch.full((16, 16), -torch.inf).triu(1).T, "large": torch.tensor(2**60 + 1)}


class Awkward(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.frozen = nn.Linear(64, 16).requires_grad_(False)
        nn.init.orthogonal_(self.frozen.weight, generator=torch.Generator().manual_seed(0))
        self.first, self.tied = nn.Linear(16, 16), nn.Linear(16, 16)
        self.tied.weight = self.first.weight
        self.norm, self.dropout, self.head = nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, classes)
        self.scale, self.unused = nn.Parameter(torch.tensor(1.0)), nn.Parameter(torch.ones(3))
        self.register_buffer("calls", torch.tensor(0))
        self.register_buffer("level", torch.zeros(()))
        self.register_buffer("scratch", torch.ones(16), persistent=False)
        for name, value in constants().items():
            self.register_buffer(name, value)

    def forward(self, inputs):
        x = self.frozen(inputs.flatten(1)) * self.scratch
        if self.training:
            self.calls += 1
            self.level = 0.9 * self.level + 0.1 * x.abs().mean()
        x = x + self.tied(self.first(x).relu())
        return self.scale * self.head(self.dropout(self.norm(x)))
