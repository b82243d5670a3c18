"""Compressors made of a quantizer, alone or after a selector (Basu et al., Qsparse-local-SGD, 2019)."""

import numpy as np
from torch import Tensor

from gossiplab_node.compression.compressor import Compressor, require_finite
from gossiplab_node.compression.floats import as_tensor
from gossiplab_node.compression.quantizers import Quantizer, Sign
from gossiplab_node.compression.selectors import Selector, TopK
from gossiplab_node.compression.streams import Payload, Reader
from gossiplab_node.compression.updates import Dense, Sparse, Update


class Quantized(Compressor):
    """Sends every entry."""

    def __init__(self, size: int, quantizer: Quantizer) -> None:
        self._quantizer = quantizer
        self.size, self.density = size, 1.0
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
        self.density = sum(selector.counts) / self.size
        kept = np.divide(selector.counts, selector.sizes)
        # Top-k loses most of a flat vector, and the sign most of a single spike. No vector is both, and
        # none between them is worse. Otherwise the two losses compound.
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
