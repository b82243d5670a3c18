"""Keeps models clear of two faults in torch's CPU kernels for a strided convolution's weight gradient.

The bf16 kernel leaves part of it uninitialized when it strides along a side of one pixel, as deep models do on
small images. There a stride of 1 computes the same.

The 1x1 kernel writes past its workspace when its input is channels-last, with fewer channels than a vector
register holds (oneDNN issue 6035), as in a narrow or slimmed ResNet's shortcut. The plain layout is safe.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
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


def guard_narrow_shortcuts(model: nn.Module) -> None:
    """Gives each such layer its input in the plain layout while it trains. Call it again if widths change."""
    lanes = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
    for layer in model.modules():
        if not isinstance(layer, nn.Conv2d) or layer.in_channels >= lanes:
            continue
        if layer.kernel_size == (1, 1) and layer.stride != (1, 1):
            layer.register_forward_pre_hook(_plain_layout)


def _plain_layout(layer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(x.contiguous() for x in inputs) if layer.training else inputs
