import pytest
import torch
from torch import nn

from gossiplab_node.errors import InputError
from gossiplab_node.training.flat import FlatModel

CPU = torch.device("cpu")


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied, self.frozen = nn.Linear(2, 2), nn.Linear(2, 2, bias=False), nn.Linear(2, 2)
        self.tied.weight = self.first.weight
        self.frozen.requires_grad_(False)
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("mean", torch.tensor(1.0, dtype=torch.float64))
        self.register_buffer("flags", torch.tensor([True, False]))

    def forward(self, x):
        self.mean = self.mean + x.mean()
        return self.norm(self.frozen(self.tied(self.first(x))))


def test_the_vector_is_the_trainable_parameters_and_then_the_float_buffers():
    model = FlatModel(Awkward(), CPU)
    frozen = model.module.frozen.weight.clone()
    assert (len(model.weights), len(model.values)) == (6 + 4, 6 + 4 + 1 + 4)
    model.values.fill_(7)
    state = model.state_dict()
    assert all(state[key].eq(7).all() for key in ("first.weight", "tied.weight", "mean", "norm.running_var"))
    assert torch.equal(state["frozen.weight"], frozen)
    assert state["norm.num_batches_tracked"] == 0


def test_every_type_and_shape_survives():
    def signature(state):
        return {key: (tensor.dtype, tensor.shape) for key, tensor in state.items()}

    assert signature(FlatModel(Awkward(), CPU).state_dict()) == signature(Awkward().state_dict())


def test_a_buffer_that_forward_replaces_is_taken_back():
    model = FlatModel(Awkward(), CPU)
    model.module(torch.full((4, 2), 2.0))
    model.reclaim()
    assert model.values[10] == 3
    model.values[10] = 5
    assert model.module.mean == 5


def test_a_model_that_cannot_learn_is_refused():
    with pytest.raises(InputError, match="no trainable parameter"):
        FlatModel(nn.Linear(2, 2).requires_grad_(False), CPU)
