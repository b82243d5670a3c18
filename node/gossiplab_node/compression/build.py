"""Builds the compressor that a section describes.

Most are a quantizer, alone or after a selector (Basu et al., Qsparse-local-SGD, 2019).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.compressor import Compressor, require_finite
from gossiplab_node.compression.floats import as_tensor
from gossiplab_node.compression.low_rank import LowRank
from gossiplab_node.compression.plugin import PluginCompressor
from gossiplab_node.compression.positions import LIMIT
from gossiplab_node.compression.quantizers import Exact, Qsgd, Quantizer, Sign
from gossiplab_node.compression.selectors import RandK, Selector, TopK
from gossiplab_node.compression.streams import Payload, Reader
from gossiplab_node.compression.updates import Dense, Sparse, Update
from gossiplab_node.config.compression import COMPOSED, CompressorConfig
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin

_SELECTORS: dict[str, Callable[[list[int], float], Selector]] = {"topk": TopK, "randk": RandK}


def build_compressor(config: CompressorConfig, shapes: Sequence[torch.Size]) -> Compressor:
    """Returns the operator that `config` names. `shapes` are the model's, in the order of its flat vector."""
    shapes = [shape for shape in map(torch.Size, shapes) if shape.numel()]
    size = sum(shape.numel() for shape in shapes)
    if not 0 < size < LIMIT // 2:
        raise InputError(f"a compressor takes 1 to {LIMIT // 2 - 1:,} values, but the model has {size:,}")
    if config.name == "low_rank":
        return LowRank(shapes, config.rank)
    sizes = [size] if config.scope == "model" else [shape.numel() for shape in shapes]
    if is_plugin(config.name):
        return PluginCompressor(config, sizes)
    selection, rounding = COMPOSED[config.name]
    quantizers: dict[str, Callable[[list[int]], Quantizer]]
    quantizers = {"floats": Exact, "sign": Sign, "qsgd": partial(Qsgd, levels=config.levels)}
    if selection == "all":
        return Quantized(size, quantizers[rounding](sizes))
    selector = _SELECTORS[selection](sizes, config.ratio)
    return Sparsified(selector, quantizers[rounding](selector.counts))


class Quantized(Compressor):
    """Sends every entry."""

    def __init__(self, size: int, quantizer: Quantizer) -> None:
        self._quantizer = quantizer
        self.size = size
        self.contraction = float(quantizer.contraction.min())

    def encode(self, vector: Tensor) -> Payload:
        vector = self._checked(vector)
        require_finite(vector)
        return self._quantizer.pack(vector.numpy() if vector.is_cpu else vector)

    def decode(self, payload: Payload) -> Update:
        return Dense(as_tensor(self._quantizer.read(Reader(payload))))


class Sparsified(Compressor):
    """Sends the selected entries: their positions, then their values."""

    def __init__(self, selector: Selector, quantizer: Quantizer) -> None:
        self._selector, self._quantizer = selector, quantizer
        self.size = sum(selector.sizes)
        kept = np.divide(selector.counts, selector.sizes)
        # The worst case for top-k is a constant vector, and for the sign it is a single spike. No vector is
        # both, so together they are as bad as the worse of the two. For all other pairs the factors multiply.
        combine = np.minimum if isinstance(selector, TopK) and isinstance(quantizer, Sign) else np.multiply
        self.contraction = float(combine(kept, quantizer.contraction).min())

    def encode(self, vector: Tensor) -> Payload:
        where, _, values = self._selector.select(self._checked(vector))
        return where + self._quantizer.pack(values)

    def compress(self, vector: Tensor) -> tuple[Payload, Update]:
        where, positions, values = self._selector.select(self._checked(vector))
        code = self._quantizer.pack(values)
        return where + code, Sparse(positions, self._quantizer.read(Reader(code)))

    def decode(self, payload: Payload) -> Update:
        reader = Reader(payload)
        positions, values = self._selector.read(reader), self._quantizer.read(reader)
        return Sparse(positions(), values)
