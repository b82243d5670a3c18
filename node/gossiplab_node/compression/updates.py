"""What a payload means: a vector that can be added to another, in the form that is cheapest to add."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from gossiplab_node.compression.floats import Floats, as_tensor
from gossiplab_node.compression.streams import Integers


class Update(Protocol):
    """A decoded payload. It is a vector of the model's length, which can only be added to another.

    Example:
        A node moves its copy of a neighbour's model, and its own model by a tenth as much:

            update = compressor.decode(payload)
            update.add_to(copy)
            update.add_to(model, weight=0.1)
    """

    def add_to(self, target: Tensor, weight: float = 1.0) -> None:
        """Computes target += weight · update in place.

        Args:
            target: A flat float32 tensor on any device.
            weight: The factor of the update.
        """


@dataclass(slots=True)
class Dense:
    values: Tensor

    def add_to(self, target: Tensor, weight: float = 1.0) -> None:
        target.add_(self.values.to(target.device), alpha=weight)


@dataclass(slots=True)
class Sparse:
    positions: Integers
    """No position occurs twice."""
    values: Floats

    def add_to(self, target: Tensor, weight: float = 1.0) -> None:
        values = self.values if weight == 1 else self.values * float(weight)
        if target.is_cpu:
            target.detach().numpy()[self.positions] += values
        else:
            positions = torch.from_numpy(self.positions).to(target.device)
            target.index_add_(0, positions, as_tensor(values).to(target))


@dataclass(slots=True)
class Product:
    """The matrix left · right, row by row."""

    left: Tensor
    right: Tensor

    def add_to(self, target: Tensor, weight: float = 1.0) -> None:
        target.add_((self.left.to(target.device) @ self.right.to(target.device)).view(-1), alpha=weight)


@dataclass(slots=True)
class Joined:
    """One update for each of the consecutive blocks of these sizes."""

    sizes: list[int]
    parts: Sequence[Update]

    def add_to(self, target: Tensor, weight: float = 1.0) -> None:
        for block, part in zip(target.split(self.sizes), self.parts, strict=True):
            part.add_to(block, weight)
