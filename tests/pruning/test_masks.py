import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from gossiplab_node.config.model import ModelConfig
from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.errors import InputError
from gossiplab_node.models import build_model
from gossiplab_node.pruning.channels import Layout
from gossiplab_node.pruning.masks import without_smallest
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.pruning.weights import weight_matrices

EXAMPLE = torch.zeros(1, 3, 8, 8)


def matrices(model):
    return [weight.values() for weight in weight_matrices(model)]


def pruned(model, strategy, share, seed=0, **config):
    pruner = Pruner(copy.deepcopy(model), EXAMPLE, strategy, PruningConfig(**config), seed, Layout())
    pruner.apply(pruner.select(share))
    return pruner.model


@pytest.fixture(params=["resnet20", "lenet5"])
def model(request):
    torch.manual_seed(0)
    return build_model(ModelConfig(name=request.param), (3, 8, 8), 10)


@pytest.mark.parametrize("share", [0.2, 0.8])
@pytest.mark.parametrize(("strategy", "norm"), [("gup", 2), ("lup", 2), ("lsp", 2), ("lsp", 1)])
def test_masks_equal_torchs(model, strategy, norm, share):
    ours = pruned(model, strategy, share, norm=norm).state_dict()
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    if strategy == "gup":
        prune.global_unstructured([(layer, "weight") for layer in layers], prune.L1Unstructured, amount=share)
    for layer in layers:
        if strategy == "lup":
            prune.l1_unstructured(layer, "weight", share)
        elif strategy == "lsp":
            prune.ln_structured(layer, "weight", 0 if layer is layers[-1] else share, norm, dim=0)
        prune.remove(layer, "weight")
    assert all(torch.equal(ours[name], tensor) for name, tensor in model.state_dict().items())


def test_ties_leave_the_count_exact():
    assert without_smallest(torch.tensor([2.0, 1, 1, 0, 1]), 3).tolist() == [True, False, False, False, True]


def test_random_pruning_is_exact_nested_and_seeded(model):
    def zeros(share, seed):
        return torch.cat([w.view(-1) == 0 for w in matrices(pruned(model, "random", share, seed))])

    few, many = zeros(0.2, seed=0), zeros(0.6, seed=0)
    assert many.sum() == round(0.6 * len(many)) and many[few].all()
    assert not torch.equal(few, zeros(0.2, seed=1))


def test_pruned_weights_are_positive_zeros(model):
    assert not any(w[w == 0].signbit().any() for w in matrices(pruned(model, "gup", 0.5)))


def test_the_classifier_is_the_layer_that_runs_last():
    class HeadFirst(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.body = nn.Linear(20, 10), nn.Linear(192, 20)

        def forward(self, x):
            return self.head(self.body(x.flatten(1)))

    model = pruned(HeadFirst(), "lsp", 0.5)
    assert model.head.weight.all() and model.body.weight.any(1).sum() == 10


def test_a_model_without_such_layers_is_refused():
    with pytest.raises(InputError, match="no weight matrix"):
        pruned(nn.BatchNorm2d(3), "gup", 0.5)
