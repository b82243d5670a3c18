"""Finds a model's weight matrices, and puts zeros into them however they are stored.

A weight matrix is a weight of a linear, convolutional, recurrent, attention or embedding layer, or any other
parameter with at least two sides longer than 1. Biases and normalization layers have none. Where a layer computes
its weight from other tensors, the matrix is that effective weight: it gets the zeros, and its other entries keep
their values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd
from torch.nn.utils import parametrizations, parametrize
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gossiplab_node.models.modes import evaluating

_WEIGHTED = (nn.Linear, nn.Bilinear, _ConvNd, nn.RNNBase, nn.RNNCellBase, nn.Embedding, nn.EmbeddingBag)
_NORMS = (_NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)


@dataclass(eq=False)
class Weight:
    """A weight that is zero wherever the tensor `stored` is. `compute` gives it, if it is not that tensor itself."""

    name: str
    layer: nn.Module
    stored: Tensor
    compute: Callable[[], Tensor] | None

    @property
    def can_be_masked(self) -> bool:
        return isinstance(self.stored, nn.Parameter)

    @property
    def channel_axis(self) -> int:
        """The axis of the output channels. For a bare parameter, it is the first that is longer than 1."""
        if isinstance(self.layer, nn.Embedding | nn.EmbeddingBag):
            return 1
        if isinstance(self.layer, _WEIGHTED):
            return 1 if getattr(self.layer, "transposed", False) else 0
        return next(axis for axis, side in enumerate(self.stored.shape) if side > 1)

    def values(self) -> Tensor:
        """The weight as the layer uses it in inference."""
        if self.compute is None:
            return self.stored.detach()
        with torch.no_grad(), evaluating(self.layer):
            return self.compute().detach()

    def drop(self, dropped: Tensor) -> None:
        """Makes the weight zero where `dropped` is set."""
        self._dropped = dropped
        self.enforce()

    def enforce(self) -> None:
        """Sets the dropped entries to zero again. A product with the mask would leave -0.0, which is sent."""
        self.stored.data.masked_fill_(self._dropped, 0)


@dataclass(eq=False)
class _NormalizedWeight(Weight):
    """Weight normalization: g * v / |v|, where v is `stored`.

    There is a norm for each slice along `axis`, or one for all if that is -1.
    """

    g: Tensor
    axis: int

    def drop(self, dropped: Tensor) -> None:
        """A slice that goes whole gets g = 0, and a 1 as its first entry of v, since |v| must not be 0."""
        before = torch.norm_except_dim(self.stored.data, 2, self.axis)
        after = torch.norm_except_dim(self.stored.data.masked_fill(dropped, 0), 2, self.axis)
        self.g.data.mul_(after / before)
        self._empty = after == 0
        first = torch.zeros_like(dropped)
        first[tuple(slice(side) for side in self._empty.shape or [1] * dropped.dim())] = True
        self._ones = first & self._empty
        super().drop(dropped)

    def enforce(self) -> None:
        super().enforce()
        self.stored.data.masked_fill_(self._ones, 1)
        self.g.data.masked_fill_(self._empty, 0)


@dataclass(eq=False)
class _SpectralWeight(Weight):
    """Spectral normalization: W / (u W v). Training estimates the vectors u and v anew in each step."""

    u: Callable[[], Tensor]

    def drop(self, dropped: Tensor) -> None:
        """Scales u so that the divisor stays. A matrix of zeros has no divisor, so its largest entry stays too."""
        before = self.values()
        if not before.masked_fill(dropped, 0).any():
            dropped = dropped.clone()
            dropped[torch.unravel_index(before.abs().argmax(), before.shape)] = False
        largest = torch.unravel_index(before.abs().masked_fill(dropped, 0).argmax(), before.shape)
        super().drop(dropped)
        self.u().data.mul_(self.values()[largest] / before[largest])


class _ParametrizedWeight(Weight):
    """Any other parametrization. It can be masked if it keeps the zeros of its original, as `orthogonal` does not."""

    @property
    def can_be_masked(self) -> bool:
        original, before = self.stored.data, self.values()
        if not super().can_be_masked or original.shape != before.shape:
            return False
        draws = torch.rand(original.shape, generator=torch.Generator().manual_seed(0))
        dropped = (draws < 0.5).to(original.device)
        self.stored.data = original.masked_fill(dropped, 0)
        try:
            return torch.equal(self.values(), before.masked_fill(dropped, 0))
        finally:
            self.stored.data = original


def weight_matrices(model: nn.Module) -> list[Weight]:
    """In the order of the model's layers. A tied weight counts once."""
    found: dict[tuple[int, int], Weight] = {}
    inner: set[nn.Module] = set()
    for path, layer in model.named_modules():
        if isinstance(layer, parametrize.ParametrizationList):
            inner.update(layer.modules())
        if layer in inner or isinstance(layer, _NORMS):
            continue
        for weight in _weights_of(layer, f"{path}." if path else ""):
            values = weight.values()
            long_sides = sum(side > 1 for side in values.shape)
            is_matrix = long_sides > 1 or (isinstance(layer, _WEIGHTED) and values.dim() > 1)
            if is_matrix and values.is_floating_point():
                found.setdefault((weight.stored.data_ptr(), weight.stored.numel()), weight)
    return list(found.values())


def used_last(model: nn.Module, example: Tensor, weights: list[Weight]) -> Weight | None:
    """Finds the weight that the model uses last, whose channels are the model's outputs."""
    watch = _LastUse(weights)
    with torch.no_grad(), evaluating(model), watch:
        model(example.clone())
    return watch.last


class _LastUse(TorchDispatchMode):
    def __init__(self, weights: list[Weight]) -> None:
        super().__init__()
        self._weights = {id(weight.stored): weight for weight in weights}
        self.last: Weight | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for argument in tree_leaves(args):
            self.last = self._weights.get(id(argument), self.last)
        return func(*args, **kwargs or {})


def _weights_of(layer: Any, prefix: str) -> Iterator[Weight]:
    """The layer's own weights of any shape, without the tensors from which they are computed."""
    computed: dict[str, Weight] = {}
    sources: set[str] = set()
    for hook in layer._forward_pre_hooks.values():
        if isinstance(hook, WeightNorm | SpectralNorm | BasePruningMethod):
            name = hook._tensor_name if isinstance(hook, BasePruningMethod) else hook.name
            computed[name] = _hooked(layer, name, prefix + name, hook)
            sources.update([f"{name}_g", f"{name}_v", f"{name}_orig"])
    if parametrize.is_parametrized(layer):
        for name in layer.parametrizations:
            computed[name] = _parametrized(layer, name, prefix + name)
    own = layer.named_parameters(recurse=False)
    plain = {name: Weight(prefix + name, layer, tensor, None) for name, tensor in own}
    yield from (weight for name, weight in (plain | computed).items() if name not in sources)


def _hooked(layer: Any, name: str, path: str, hook: Any) -> Weight:
    """A weight that `torch.nn.utils.weight_norm`, `spectral_norm` or `prune` computes before each call."""
    if isinstance(hook, WeightNorm):
        g, v = getattr(layer, f"{name}_g"), getattr(layer, f"{name}_v")
        return _NormalizedWeight(path, layer, v, lambda: hook.compute_weight(layer), g, hook.dim)
    stored = getattr(layer, f"{name}_orig")
    if isinstance(hook, SpectralNorm):
        compute = partial(hook.compute_weight, layer, do_power_iteration=False)
        return _SpectralWeight(path, layer, stored, compute, lambda: getattr(layer, f"{name}_u"))
    return Weight(path, layer, stored, lambda: hook.apply_mask(layer))


def _parametrized(layer: Any, name: str, path: str) -> Weight:
    """A weight that `torch.nn.utils.parametrize` computes whenever it is read."""
    steps = layer.parametrizations[name]
    first = steps[0]
    if len(steps) == 1 and isinstance(first, parametrizations._WeightNorm):
        return _NormalizedWeight(path, layer, steps.original1, steps, steps.original0, first.dim)
    stored = steps.original if steps.is_tensor else steps.original0
    if len(steps) == 1 and isinstance(first, parametrizations._SpectralNorm):
        return _SpectralWeight(path, layer, stored, steps, lambda: first._u)
    return _ParametrizedWeight(path, layer, stored, steps)
