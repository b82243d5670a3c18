"""An orthonormal change of basis in which a model's updates have few large entries.

Weights that look at neighbouring pixels change alike, so a discrete cosine transform (DCT-II) along their
spatial axes gathers an update in its low frequencies. Those axes are told from the shapes alone. A wrong guess
costs bytes but never correctness, since any orthonormal basis loses nothing.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import torch
from torch import Tensor

_JOINT = 64
"""Axes with at most this many positions in all are transformed by one matrix, which is faster."""
_LONGEST = 512
"""A longer axis is left alone: its matrix would cost more than the step that made the update."""


class CosineBasis:
    """Each tensor's coefficients are stored frequency by frequency, so that the large ones lie close together."""

    def __init__(
        self, shapes: Sequence[torch.Size], input_shape: tuple[int, ...], device: torch.device
    ) -> None:
        self._sizes = [shape.numel() for shape in shapes]
        axes = list(spatial_axes(shapes, input_shape))
        matrices = {sides: [matrix.to(device) for matrix in _matrices(sides)] for sides in set(axes)}
        self._matrices = [matrices[sides] for sides in axes]

    def analyse(self, vector: Tensor) -> Tensor:
        """The coefficients of a flat vector, in new memory."""
        blocks = []
        for block, matrices in zip(vector.split(self._sizes), self._matrices, strict=True):
            for matrix in reversed(matrices):  # transforms the last axis, and moves it to the front
                block = matrix @ block.view(-1, len(matrix)).T
            blocks.append(block.view(-1))
        return torch.cat(blocks)

    def add_to(self, target: Tensor, coefficients: Tensor) -> None:
        """Adds to the flat `target` the vector that has these coefficients."""
        parts = zip(target.split(self._sizes), coefficients.split(self._sizes), self._matrices, strict=True)
        for part, block, matrices in parts:
            for matrix in matrices:
                block = block.view(len(matrix), -1).T @ matrix
            part.add_(block.view(-1))


def spatial_axes(shapes: Sequence[torch.Size], input_shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """For each tensor, the lengths of the spatial axes that its entries end in; none if it has none."""
    channels = 0  # These are the output channels of the last convolution, until a dense layer follows it.
    for shape in shapes:
        sides: tuple[int, ...] = ()
        if len(shape) > 2:
            sides, channels = tuple(shape[2:]), shape[0]
        elif len(shape) == 2:
            side = math.isqrt(shape[1] // channels) if channels else 0
            if channels * side**2 == shape[1]:  # it reads that convolution's square maps
                sides = (side, side)
            elif len(input_shape) > 1 and shape[1] == math.prod(input_shape):  # it reads the image
                sides = input_shape
            channels = 0
        usable = shape.numel() and max(sides, default=0) <= _LONGEST
        yield tuple(side for side in sides if side > 1) if usable else ()


def _matrices(sides: tuple[int, ...]) -> list[Tensor]:
    matrices = [_cosines(side) for side in sides]
    if sides and math.prod(sides) <= _JOINT:
        matrices = [reduce(torch.kron, matrices)]
    return [matrix.float() for matrix in matrices]


def _cosines(length: int) -> Tensor:
    """The orthonormal DCT-II, with a row for each frequency."""
    steps = torch.arange(length, dtype=torch.float64)
    rows = torch.cos(torch.outer(steps, steps + 0.5) * (math.pi / length))
    lengths: Tensor = rows.norm(dim=1, keepdim=True)
    return rows / lengths
