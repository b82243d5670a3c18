import pytest
import torch
from torch import nn

from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.pruning.survey import survey

INPUTS = torch.randn(4, 3, 4, 4, generator=torch.Generator().manual_seed(0))


class Between(nn.Module):
    """Applies a function between its first two convolutions."""

    def __init__(self, function):
        super().__init__()
        self.first, self.second, self.head = nn.Conv2d(3, 32, 1), nn.Conv2d(32, 32, 1), nn.Linear(32, 10)
        self.function = function

    def forward(self, x):
        return self.head(self.second(self.function(self.first(x))).relu().mean((2, 3)))


@pytest.mark.parametrize(
    ("function", "is_held"),
    [
        (torch.relu, False),
        (lambda x: x.flip(1), True),
        (lambda x: x.roll(1, 1), True),
        (lambda x: x.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2), True),
    ],
    ids=["relu", "flip", "roll", "shuffle"],
)
def test_channels_that_forward_moves_stay_although_the_model_would_run_without_them(function, is_held):
    first, second = survey(lambda: Between(function), INPUTS).groups
    assert bool(first.obstacle) == is_held and not second.obstacle


def test_a_lack_of_memory_is_not_blamed_on_the_model():
    def greedy(x):
        return x if x.shape[1] == 32 else torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(RuntimeError, match="allocate memory"):
        survey(lambda: Between(greedy), INPUTS)


def slimmed(build, change, share):
    model = build().eval()
    change(model)
    wanted = model(INPUTS)
    pruner = Pruner(model, INPUTS[:1], "slim", PruningConfig(taper=0), 0, survey(build, INPUTS))
    pruner.apply(pruner.select(share))
    return model, wanted


def test_a_grouped_convolution_loses_the_dead_channels_of_each_group():
    def build():
        layers = nn.Conv2d(3, 48, 1, bias=False), nn.Conv2d(48, 48, 4, groups=6, bias=False)
        return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48, 10))

    def kill_even_channels(model):
        model[0].weight.data[::2] = model[1].weight.data[::2] = 0
        model[1].weight.data[:, ::2] = model[3].weight.data[:, ::2] = 0

    model, wanted = slimmed(build, kill_even_channels, 0.5)
    assert model[1].weight.shape == (24, 4, 4, 4)
    torch.testing.assert_close(model(INPUTS), wanted)


def test_layer_norm_keeps_its_weights_in_order():
    def build():
        return nn.Sequential(nn.Flatten(), nn.Linear(48, 500), nn.LayerNorm(500), nn.Linear(500, 10))

    def number_the_channels(model):
        model[1].bias.data, model[2].bias.data = torch.arange(500.0), torch.arange(500.0)

    model, _ = slimmed(build, number_the_channels, 0.95)
    assert len(model[1].bias) == 32 and torch.equal(model[1].bias, model[2].bias)
