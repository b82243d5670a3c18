"""The `transforms` partition's image transformations: a fixed one for each node.

They act on standardized images, so brightness is in standard deviations. All are mild enough to keep the
label of a digit or a photograph, so none mirrors or inverts.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

_GOLDEN = (math.sqrt(5) - 1) / 2


def _brighten(images: Tensor, amount: float) -> Tensor:
    return images + amount


def _contrast(images: Tensor, amount: float) -> Tensor:
    return torch.lerp(images.mean((1, 2, 3), keepdim=True), images, 1 + amount)


def _blur(images: Tensor, amount: float) -> Tensor:
    """Moves towards the 3x3 mean. A negative amount sharpens."""
    return torch.lerp(images, F.avg_pool2d(images, 3, 1, 1, count_include_pad=False), amount)


def _rotate(images: Tensor, degrees: float) -> Tensor:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return _warp(images, cos, -sin, sin, cos)


def _zoom(images: Tensor, amount: float) -> Tensor:
    return _warp(images, 1 / (1 + amount), 0, 0, 1 / (1 + amount))


def _shear(images: Tensor, amount: float) -> Tensor:
    return _warp(images, 1, amount, 0, 1)


def _warp(images: Tensor, *matrix: float) -> Tensor:
    grid = _grid(matrix, images.shape[2], images.shape[3], images.device).expand(len(images), -1, -1, -1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


@lru_cache(maxsize=256)
def _grid(matrix: tuple[float, ...], height: int, width: int, device: torch.device) -> Tensor:
    a, b, c, d = matrix
    theta = torch.tensor([[[a, b * height / width, 0], [c * width / height, d, 0]]])
    with torch.autocast("cpu", enabled=False):
        return F.affine_grid(theta, [1, 1, height, width], align_corners=False).to(device)


TRANSFORMS: tuple[tuple[Callable[[Tensor, float], Tensor], float], ...] = (
    (_brighten, 0.25),
    (_rotate, 8),
    (_blur, 0.5),
    (_contrast, 0.2),
    (_brighten, -0.25),
    (_rotate, -8),
    (_blur, -0.5),
    (_contrast, -0.2),
    (_zoom, 0.1),
    (_shear, 0.15),
    (_zoom, -0.1),
    (_shear, -0.15),
)


def transform(images: Tensor, node: int) -> Tensor:
    """(batch, channels, height, width) as `node` sees them.

    Nodes from 12 on go through the table again, each lap at a new strength between 0.5 and 1.5.
    """
    lap, row = divmod(node, len(TRANSFORMS))
    function, amount = TRANSFORMS[row]
    strength = 0.5 + (0.5 + lap * _GOLDEN) % 1
    return function(images, amount * strength).contiguous(memory_format=torch.channels_last)
