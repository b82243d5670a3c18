"""Models for the digits that do more than chain layers. Each is ordinary PyTorch."""

import copy
import dataclasses
import enum

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, parametrize, prune
from torch.utils.checkpoint import checkpoint


class Plain(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.hidden, self.out = nn.Linear(64, 20), nn.Linear(20, classes)

    def features(self, x):
        return self.hidden(x).relu()

    def forward(self, x):
        return self.out(self.features(x.view(len(x), -1)))


class GradientHook(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        keep = torch.rand(20, 64) < 0.3
        self.hidden.weight.data *= keep
        self.hidden.weight.register_hook(lambda gradient: gradient * keep)


class ClippingHook(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.out.weight.register_post_accumulate_grad_hook(self.clip)

    @staticmethod
    def clip(parameter):
        parameter.grad.clamp_(-0.01, 0.01)


class Closure(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.features = lambda x: self.hidden(x).tanh()


class FeatureHook(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        seen = self.seen = {}
        self.hidden.register_forward_hook(lambda layer, inputs, output: seen.update(hidden=output))

    def features(self, x):
        return self.hidden(x).relu() + self.seen["hidden"]


class MaxNorm(Plain):
    def features(self, x):
        self.hidden.weight.data = torch.renorm(self.hidden.weight.data, 2, 0, 0.6)
        return super().features(x)


class FrozenNorm(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.norm = nn.BatchNorm1d(20).eval().requires_grad_(False)
        self.norm.running_mean.fill_(0.1)

    def features(self, x):
        return self.norm(super().features(x))


class OverridesTrain(FrozenNorm):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.norm.train()

    def train(self, mode=True):
        super().train(mode)
        self.norm.eval()
        return self


class Parametrized(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        parametrizations.spectral_norm(self.hidden)
        parametrizations.weight_norm(self.out)
        parametrize.register_parametrization(self.hidden, "bias", nn.Tanh())


class Masked(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        prune.random_unstructured(self.hidden, "weight", 0.5)


class TiedByMemory(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.back = nn.Parameter(self.hidden.weight.data.t())

    def features(self, x):
        return super().features(x + 0.1 * F.linear(super().features(x), self.back))


class InitializedByData(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.register_buffer("ready", torch.tensor(False))

    def features(self, x):
        if not self.ready:
            self.hidden.bias.data = -F.linear(x, self.hidden.weight).mean(0).detach()
            self.ready.fill_(True)
        return super().features(x)


class Annealed(Plain):
    """Its noise fades with a count of calls that is in no state dict."""

    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.calls = 0
        self.register_buffer("level", torch.ones(()), persistent=False)

    def features(self, x):
        self.calls += 1
        self.level *= 0.9
        noise = self.level * np.random.rand() * torch.randn_like(x) / self.calls
        return super().features(x + noise if self.training else x)


class Recomputed(Plain):
    def features(self, x):
        if not self.training:
            return super().features(x)
        return checkpoint(super().features, x.requires_grad_(), use_reentrant=True)


class Recurrent(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.rows, self.out = nn.LSTM(8, 12, batch_first=True), nn.Linear(12, classes)

    def forward(self, x):
        self.rows.flatten_parameters()
        return self.out(self.rows(x[:, 0])[0][:, -1])


with torch.random.fork_rng():
    torch.manual_seed(5)
    GLOBAL = Closure(None, 10)


def from_a_global(input_shape, classes):
    return GLOBAL


def in_bfloat16(input_shape, classes):
    return Plain(input_shape, classes).bfloat16()


class Counted(Plain):
    """Its outputs depend on a count that no saved file would hold."""

    steps = 0

    def forward(self, x):
        self.steps += self.training
        return super().forward(x) / (1 + self.steps)


class Unfreezes(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.hidden.requires_grad_(False)

    def features(self, x):
        self.hidden.requires_grad_(self.training)
        return super().features(x)


class ReplacesParameter(Plain):
    def features(self, x):
        self.hidden.bias = nn.Parameter(self.hidden.bias.data.clamp(-1, 1))
        return super().features(x)


class Unseeded(Plain):
    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.out.bias.data += np.random.default_rng().random()


def with_opacus(input_shape, classes):
    from opacus import GradSampleModule

    return GradSampleModule(Plain(input_shape, classes))


class Phase(enum.Enum):
    WARM, MAIN = 1, 2


@dataclasses.dataclass
class Seen:
    rows: int


class Phased(Plain):
    """It freezes a layer after a while, and keeps values of many types."""

    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.phase, self.gains, self.scale, self.steps = (
            Phase.WARM,
            {Phase.WARM: 1, Phase.MAIN: 2},
            np.sqrt(4),
            0,
        )

    def features(self, x):
        self.seen, self.steps = Seen(len(x)), self.steps + self.training
        if self.steps == 5:
            self.phase = Phase.MAIN
            self.hidden.requires_grad_(False)
        return super().features(x) * (self.gains[self.phase] / self.scale.item() if self.training else 1)


class WithAverage(Plain):
    """It is evaluated by a running average of its last layer."""

    def __init__(self, input_shape, classes):
        super().__init__(input_shape, classes)
        self.average = copy.deepcopy(self.out).requires_grad_(False)

    def forward(self, x):
        if not self.training:
            return self.average(self.features(x.flatten(1)))
        for own, latest in zip(self.average.parameters(), self.out.parameters(), strict=True):
            own.lerp_(latest.detach(), 0.5)
        return super().forward(x)
