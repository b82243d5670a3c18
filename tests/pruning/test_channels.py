import copy

import pytest
import torch
from torch import nn

from gossiplab_node.config.model import ModelConfig
from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.models import build_model
from gossiplab_node.pruning.channels import find_layout, planned_widths
from gossiplab_node.pruning.pruner import Pruner

INPUTS = torch.randn(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def slimmer(model, **config):
    model, example = copy.deepcopy(model), INPUTS[:1]
    return Pruner(model, example, "slim", PruningConfig(**config), 0, find_layout(model, example))


def test_widths_are_rounded_and_never_empty():
    assert planned_widths([64, 128, 256, 512], 0.5, taper=0) == [32, 64, 128, 256]
    assert planned_widths([64, 128, 256, 512], 0.7, taper=0.5) == [32, 64, 80, 112]
    assert planned_widths([2, 18, 48, 100], 0.99, taper=0) == [2, 4, 8, 16]
    assert planned_widths([18, 4096], 0.2, taper=0.5)[0] == 18


@pytest.mark.parametrize("name", ["lenet5", "resnet20", "mobilenetv2"])
def test_removing_dead_channels_changes_no_output(name):
    """Through a flattening, shortcuts and depthwise layers: the odd channels are dead, and must be what goes."""
    torch.manual_seed(0)
    model = build_model(ModelConfig(name=name), (3, 16, 16), 10)
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Linear | nn.BatchNorm2d)]
    for layer in layers[:-1]:
        layer.momentum = None
        for parameter in layer.parameters():
            parameter.data[1::2] = 0
    model(INPUTS)  # so that BatchNorm keeps the outputs from fading
    pruner = slimmer(model.eval(), taper=0)
    before = sum(pruner.widths)
    pruner.apply(pruner.select(0.3))
    assert 0.6 < sum(pruner.widths) / before < 0.8
    torch.testing.assert_close(pruner.model(INPUTS), model(INPUTS), rtol=1e-3, atol=1e-4)
    assert not torch.allclose(model(INPUTS)[0], model(INPUTS)[1], atol=1e-3)


def test_stages_end_at_the_same_widths_and_frozen_layers_stay_so():
    model = build_model(ModelConfig(name="resnet20"), (3, 16, 16), 10)
    model[0].requires_grad_(False)
    at_once, staged = slimmer(model), slimmer(model)
    for pruner, share in (at_once, 0.7), (staged, 0.3), (staged, 0.7):
        pruner.apply(pruner.select(share))
    assert staged.widths == at_once.widths and staged.model[0].out_channels < 16
    assert [p.requires_grad for p in staged.model.parameters()] == [
        p.requires_grad for p in model.parameters()
    ]


def test_a_lone_classifier_has_nothing_to_remove():
    pruner = slimmer(build_model(ModelConfig(name="softmax"), (3, 16, 16), 10))
    pruner.apply(pruner.select(0.5))
    assert pruner.model.weight.shape == (10, 768)
