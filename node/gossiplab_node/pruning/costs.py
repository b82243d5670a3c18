"""What a model costs to run, in counts that are the same on every machine."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from gossiplab_node.models.modes import evaluating
from gossiplab_node.pruning.tracing import requiring_grad


def multiply_accumulates(model: nn.Module, inputs: Tensor) -> int:
    """Counts those of all matrix products and convolutions, for one sample. A zero counts like any weight."""
    counter = FlopCounterMode(display=False)
    # Under `no_grad` the counter fails on a layer whose input is a view of a trainable parameter.
    with torch.no_grad(), evaluating(model), requiring_grad(model, False), _unfused(), counter:
        model(inputs.clone())
    return int(counter.get_total_flops()) // (2 * len(inputs))


@contextmanager
def _unfused() -> Iterator[None]:
    """Turns off the fused kernels of attention and recurrent layers, whose products the counter does not see."""
    backends: Any = torch.backends
    before = backends.mha.get_fastpath_enabled(), backends.mkldnn.enabled, backends.cudnn.enabled
    backends.mha.set_fastpath_enabled(False)
    backends.mkldnn.enabled = backends.cudnn.enabled = False
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        fastpath, backends.mkldnn.enabled, backends.cudnn.enabled = before
        backends.mha.set_fastpath_enabled(fastpath)


def peak_memory(model: nn.Module, inputs: Tensor) -> int:
    """Bytes of the model's tensors, the inputs, and the most activations that are alive at once.

    A kernel's own scratch space is not seen.
    """
    inputs = inputs.clone()
    given = [*model.parameters(), *model.buffers(), inputs]
    activations = _Activations(given)
    with torch.no_grad(), evaluating(model), activations:
        model(inputs)
    return sum(tensor.nbytes for tensor in given) + activations.peak


class _Activations(TorchFunctionMode):
    """Tracks the bytes of the tensors that operations return, until each is freed."""

    def __init__(self, given: list[Tensor]) -> None:
        super().__init__()
        self._alive = {tensor.untyped_storage().data_ptr(): 0 for tensor in given}
        self.peak = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        results = result if isinstance(result, tuple | list) else [result]
        for storage in (tensor.untyped_storage() for tensor in results if isinstance(tensor, Tensor)):
            if storage.data_ptr() not in self._alive:
                self._alive[storage.data_ptr()] = storage.nbytes()
                weakref.finalize(storage, self._alive.pop, storage.data_ptr())
        self.peak = max(self.peak, sum(self._alive.values()))
        return result
