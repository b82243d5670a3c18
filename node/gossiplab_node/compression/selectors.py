"""Which entries of each block are sent, and how the receiver learns where they belong."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.compressor import require_finite
from gossiplab_node.compression.floats import Floats
from gossiplab_node.compression.largest import largest, largest_on_device
from gossiplab_node.compression.positions import pack_positions, read_positions
from gossiplab_node.compression.streams import Integers, Reader
from gossiplab_node.errors import PeerError


class Selector(ABC):
    """Keeps k = max(1, ⌊ratio·d⌋) of each block's d entries. Positions come block by block."""

    def __init__(self, sizes: list[int], ratio: float) -> None:
        self.sizes = sizes
        # Rounded first, since 0.29 · 100 is just below 29 in floating point.
        self.counts = [max(1, math.floor(round(ratio * size, 6))) for size in sizes]
        self._blocks = list(zip(accumulate(sizes, initial=0), sizes, self.counts, strict=False))

    @abstractmethod
    def select(self, vector: Tensor) -> tuple[bytes, Integers, Floats]:
        """The code of the kept positions, those positions, and their values. Raises NonFiniteError."""

    @abstractmethod
    def read(self, reader: Reader) -> Callable[[], Integers]:
        """Reads what `select` wrote, and returns a function that gives the positions.

        Random positions are costly to draw, so the caller first checks the rest of the payload.
        """


class TopK(Selector):
    """The largest magnitudes. One stream codes the positions of all blocks."""

    def __init__(self, sizes: list[int], ratio: float) -> None:
        super().__init__(sizes, ratio)
        self._size, self._count = sum(sizes), sum(self.counts)
        self._inner_starts = np.cumsum(sizes[:-1])
        self._kept_before = np.cumsum(self.counts[:-1])

    def select(self, vector: Tensor) -> tuple[bytes, Integers, Floats]:
        if vector.is_cpu:
            array = vector.numpy()
            positions = self._largest(array)
            values = array[positions]
        else:
            kept = largest_on_device(vector, self.sizes, self.counts)
            positions, values = kept.numpy(force=True), vector[kept].numpy(force=True)
        require_finite(values)
        return pack_positions(positions), positions, values

    def _largest(self, array: Floats) -> Integers:
        if len(self.sizes) == 1:
            return largest(array, self._count)
        return np.concatenate([largest(array[at : at + size], k) + at for at, size, k in self._blocks])

    def read(self, reader: Reader) -> Callable[[], Integers]:
        positions = read_positions(reader, self._count, self._size)
        if len(self.sizes) > 1 and (positions.searchsorted(self._inner_starts) != self._kept_before).any():
            raise PeerError("the payload does not hold each tensor's share of the positions")
        return lambda: positions


class RandK(Selector):
    """Entries drawn uniformly without replacement. Only the 32-bit seed of the draw is sent."""

    def select(self, vector: Tensor) -> tuple[bytes, Integers, Floats]:
        require_finite(vector)
        seed = int(torch.randint(2**32, ()))
        positions = self._draw(seed)
        values = vector.numpy()[positions] if vector.is_cpu else vector[positions].numpy(force=True)
        return seed.to_bytes(4, "little"), positions, values

    def read(self, reader: Reader) -> Callable[[], Integers]:
        return partial(self._draw, int.from_bytes(reader.take(4), "little"))

    def _draw(self, seed: int) -> Integers:
        choice = np.random.default_rng(seed).choice
        return np.concatenate([choice(size, k, False, shuffle=False) + at for at, size, k in self._blocks])
