"""Keeps models clear of a faulty kernel.

Torch's bf16 kernel for the CPU leaves part of a convolution's weight gradient uninitialized when it strides along
a side of one pixel, as deep models do on small images. There a stride of 1 computes the same.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn


@contextmanager
def dropping_idle_strides(model: nn.Module) -> Iterator[None]:
    """Watches a forward pass, and then sets each stride that it showed to change nothing to 1."""
    largest: dict[nn.Conv2d, tuple[int, ...]] = {}

    def note(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
        for x in inputs:
            largest[layer] = tuple(map(max, largest.get(layer, (0, 0)), x.shape[-2:]))

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d) and layer.stride != (1, 1):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        yield
    for layer, sides in largest.items():
        paddings = (0, 0) if isinstance(layer.padding, str) else layer.padding
        axes = zip(sides, layer.stride, paddings, layer.dilation, layer.kernel_size, strict=True)
        layer.stride = tuple(
            1 if side == 1 and 2 * padding == dilation * (kernel - 1) else stride
            for side, stride, padding, dilation, kernel in axes
        )
