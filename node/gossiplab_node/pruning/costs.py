"""What a model costs to run, in counts that are the same on every machine."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gossiplab_node.pruning.masks import layer_calls


def multiply_accumulates(model: nn.Module, inputs: Tensor) -> int:
    """Of the convolutions and linear layers, for each sample. Dense kernels multiply a zero like any weight."""
    calls = layer_calls(model, inputs)
    return sum(outputs * layer.weight[0].numel() for layer, outputs in calls) // len(inputs)


def peak_memory(model: nn.Module, inputs: Tensor) -> int:
    """Bytes of the model's tensors, the inputs, and the most activations that are alive at once.

    A kernel's own scratch space is not seen.
    """
    given = [*model.parameters(), *model.buffers(), inputs]
    activations = _Activations(given)
    with torch.no_grad(), activations:
        model(inputs)
    return sum(tensor.nbytes for tensor in given) + activations.peak


class _Activations(TorchFunctionMode):
    def __init__(self, given: list[Tensor]) -> None:
        super().__init__()
        self._alive = {tensor.untyped_storage().data_ptr(): 0 for tensor in given}
        self.peak = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if (
                isinstance(tensor, Tensor)
                and (storage := tensor.untyped_storage()).data_ptr() not in self._alive
            ):
                self._alive[storage.data_ptr()] = storage.nbytes()
                weakref.finalize(storage, self._alive.pop, storage.data_ptr())
        self.peak = max(self.peak, sum(self._alive.values()))
        return result
