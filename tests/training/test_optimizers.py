import pytest
import torch

from gossiplab_node.config.train import TrainConfig
from gossiplab_node.state.nested import load_state, save_state
from gossiplab_node.training.optimizers import build_optimizer


@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("sgd", torch.optim.SGD, {}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("adam", torch.optim.Adam, {"weight_decay": 0.1}),
        ("adamw", torch.optim.AdamW, {"weight_decay": 0.1}),
    ],
)
def test_equals_torch_bit_for_bit_across_a_checkpoint(name, reference, options, tmp_path):
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in [(4, 5), (), (3,)]]
    theirs = [torch.nn.Parameter(parameter.detach().clone()) for parameter in ours]
    config = TrainConfig(optimizer=name, **options)
    optimizer, expected = build_optimizer(ours, config), reference(theirs, lr=1, **options)
    for step in range(8):
        gradients = [torch.randn(4, 5), torch.randn(()), torch.randn(3) if step % 3 == 2 else None]
        for parameter, gradient in zip(ours + theirs, gradients * 2, strict=True):
            parameter.grad = None if gradient is None else gradient.clone()
        expected.param_groups[0]["lr"] = lr = 0.1 / (step + 1)
        expected.step()
        optimizer.step(lr)
        assert all(map(torch.equal, ours, theirs))
        if step == 4:
            save_state(tmp_path / "state", optimizer.state_dict())
            optimizer = build_optimizer(ours, config)
            optimizer.load_state_dict(load_state(tmp_path / "state", torch.device("cpu")))
