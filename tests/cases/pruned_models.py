"""Models of the digits that are awkward to prune. `matrices()` gives the effective weights of those that have it."""

import warnings

import torch
from torch import nn
from torch.nn.utils import parametrizations, prune


class Reparametrized(nn.Module):
    """Its layers compute their weights, in each of the ways that torch offers."""

    def __init__(self, input_shape, classes):
        super().__init__()
        self.branches, self.head = nn.ModuleList(nn.Linear(64, 12) for _ in range(6)), nn.Linear(72, classes)
        with warnings.catch_warnings(action="ignore"):
            nn.utils.weight_norm(self.branches[0])
        parametrizations.weight_norm(self.branches[1])
        parametrizations.weight_norm(self.branches[2], dim=None)
        nn.utils.spectral_norm(self.branches[3])
        parametrizations.spectral_norm(self.branches[4])
        prune.l1_unstructured(self.branches[5], "weight", 0.3)

    def forward(self, x):
        return self.head(torch.cat([branch(x.flatten(1)) for branch in self.branches], 1).tanh())

    def matrices(self):
        return [layer.weight for layer in (*self.branches, self.head)]


class Assorted(nn.Module):
    """Has attention, recurrence, uncommon convolutions, an embedding, and bare, tied and frozen matrices."""

    def __init__(self, input_shape, classes):
        super().__init__()
        self.volume, self.line = nn.Conv3d(1, 1, 3, padding=1), nn.Conv1d(8, 8, 3, padding=1)
        self.up = nn.ConvTranspose1d(8, 8, 9).requires_grad_(False)
        self.places = nn.Embedding(8, 16)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.lstm, self.gru = nn.LSTM(16, 12, batch_first=True), nn.GRU(12, 12, batch_first=True)
        self.first, self.second = nn.Linear(12, 12), nn.Linear(12, 12)
        self.second.weight = self.first.weight
        self.head = nn.Parameter(torch.randn(12, classes) / 4)

    def forward(self, x):
        rows = self.up(self.line(self.volume(x[:, None])[:, 0, 0])) + self.places.weight
        last = self.gru(self.lstm(self.encoder(rows))[0])[0][:, -1]
        return self.second(self.first(last).tanh()) @ self.head

    def matrices(self):
        return [parameter for parameter in self.parameters() if parameter.dim() > 1]


class Entangled(nn.Module):
    """Has what a copy of the object would break, and what no state dict holds."""

    def __init__(self, input_shape, classes):
        super().__init__()
        self.body, self.norm = nn.Linear(64, 48), nn.BatchNorm1d(48)
        self.turn = parametrizations.orthogonal(nn.Linear(48, 8))
        self.hidden, self.head = nn.Linear(8, 32), nn.Linear(32, classes)
        self.register_buffer("signs", torch.randn(64).sign(), persistent=False)
        self.features = lambda x: self.norm(self.body(x * self.signs)).relu()
        self.turn.register_forward_hook(lambda _, __, y: y * self.turn.bias.exp())
        self.norm.eval()

    def forward(self, x):
        x -= 0.5
        self.head.weight.data = torch.renorm(self.head.weight.data, 2, 0, 100)
        return self.head(self.hidden(self.turn(self.features(x.view(x.size(0), -1)))).relu())


def _convolutional(classes, *middle):
    tail = nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4 * 48, classes)
    return nn.Sequential(nn.Conv2d(1, 48, 3), *middle, *tail)


def group_norm(input_shape, classes):
    return _convolutional(classes, nn.GroupNorm(3, 48))


def instance_norm(input_shape, classes):
    return _convolutional(classes, nn.InstanceNorm2d(48, affine=True, track_running_stats=True))


def grouped(input_shape, classes):
    return _convolutional(classes, nn.ReLU(), nn.Conv2d(48, 48, 3, groups=6))


def regnet(input_shape, classes):
    from torchvision.models.regnet import BlockParams, RegNet

    blocks = BlockParams([1, 1], [24, 48], [8, 8], [1.0, 1.0], [2, 2], se_ratio=0.25)
    return nn.Sequential(nn.Conv2d(1, 3, 1), RegNet(blocks, classes))


def shufflenet(input_shape, classes):
    from torchvision.models import ShuffleNetV2

    return nn.Sequential(nn.Conv2d(1, 3, 1), ShuffleNetV2([4, 1, 1], [8, 16, 32, 32, 64], classes))


class Auxiliary(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.body, self.head = nn.Linear(64, 64), nn.Linear(64, classes)
        self.auxiliary = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, classes))

    def forward(self, x):
        features = self.body(x.flatten(1)).relu()
        return self.head(features) + (0.3 * self.auxiliary(features) if self.training else 0)


class Transformer(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.embed, self.head = nn.Linear(8, 16), nn.Linear(16, classes)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 64, batch_first=True)

    def forward(self, x):
        return self.head(self.encoder(self.embed(x[:, 0])).mean(1))


class Recurrent(nn.Module):
    def __init__(self, input_shape, classes, embedded=True):
        super().__init__()
        self.embed = nn.Linear(8, 64) if embedded else nn.Identity()
        self.gru = nn.GRU(64 if embedded else 8, 12, batch_first=True, bidirectional=True)
        self.head = nn.Linear(24, classes)

    def forward(self, x):
        return self.head(self.gru(self.embed(x[:, 0]))[0][:, -1])


def only_recurrent(input_shape, classes):
    return Recurrent(input_shape, classes, embedded=False)


class FixedWidth(nn.Module):
    def __init__(self, input_shape, classes):
        super().__init__()
        self.conv, self.head = nn.Conv2d(1, 16, 8), nn.Linear(16, classes)

    def forward(self, x):
        return self.head(self.conv(x).view(-1, 16))


class BreaksInBackward(nn.Module):
    """Once it is narrower than it was built, it changes a tensor that its gradient needs."""

    def __init__(self, input_shape, classes):
        super().__init__()
        self.body, self.head = nn.Linear(64, 64), nn.Linear(64, classes)

    def forward(self, x):
        features = self.body(x.flatten(1)).sigmoid()
        return self.head(features.mul_(1) if features.shape[1] < 64 else features)
