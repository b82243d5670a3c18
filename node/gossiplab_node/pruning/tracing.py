"""Runs a model to see how its layers are connected."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gossiplab_node.models.modes import evaluating
from gossiplab_node.pruning.recurrent import as_single_steps

Layer = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d


def layers_called(model: nn.Module, example: Tensor, training: bool = False) -> list[nn.Module]:
    """The convolutions and linear layers in the order in which they run."""
    calls: list[nn.Module] = []
    with ExitStack() as hooks, torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, Layer):
                hooks.enter_context(layer.register_forward_hook(lambda layer, *_: calls.append(layer)))
        forward(model, example, training)
    return calls


def forward(model: nn.Module, example: Tensor, training: bool) -> Any:
    """The model's outputs. With `training` it takes the branches that it takes in training, and learns nothing."""
    with evaluating(model), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if not training:
            return model(example.clone())
        for layer in model.modules():
            layer.training = not type(layer).__module__.startswith("torch.nn")
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        outputs = model(torch.cat([example, example]))
        for name, values in buffers.items():
            model.get_buffer(name).data = values
        return outputs


@contextmanager
def requiring_grad(model: nn.Module, required: bool) -> Iterator[None]:
    """Freezes or thaws all parameters for a while. They are restored by name, since pruning replaces them."""
    names = [n for n, p in model.named_parameters() if p.is_floating_point() and p.requires_grad != required]
    for name in names:
        model.get_parameter(name).requires_grad_(required)
    try:
        yield
    finally:
        for name in names:
            model.get_parameter(name).requires_grad_(not required)


@contextmanager
def traced(model: nn.Module, example: Tensor, auxiliary: bool) -> Iterator[Any]:
    """Gives Torch-Pruning's graph of the model, which keeps its modes and its frozen parameters."""

    def in_pieces() -> Any:
        with _EndingAtSplits() as splits:
            return [forward(model, example, auxiliary), *splits.ends]

    with requiring_grad(model, True):  # the graph is traced through autograd
        try:
            graph = _graph(model, example, lambda: forward(model, example, auxiliary))
        except ZeroDivisionError:  # it loses count of channels that are split and joined, as in ShuffleNet
            graph = _graph(model, example, in_pieces)
        yield graph


def _graph(model: nn.Module, example: Tensor, run: Callable[[], Any]) -> Any:
    import torch_pruning

    with evaluating(model), torch.enable_grad(), as_single_steps(model) as pruners:
        return torch_pruning.DependencyGraph().build_dependency(
            model, example, forward_fn=lambda *_: run(), customized_pruners=pruners, verbose=False
        )


class _EndingAtSplits(TorchFunctionMode):
    """Cuts autograd's graph wherever a tensor is split. `ends` holds the tensors at which it was cut."""

    def __init__(self) -> None:
        super().__init__()
        self.ends: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.chunk, torch.split, Tensor.chunk, Tensor.split) and args[0].grad_fn:
            self.ends.append(args[0].clone())
            args = (args[0].detach(), *args[1:])
        return func(*args, **kwargs or {})
