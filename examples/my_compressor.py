"""A compressor of your own: each value as one signed byte.

gossiplab run CONFIG algorithm.name=choco algorithm.compressor=examples/my_compressor.py:Int8
"""

import struct

import numpy as np
from torch import Tensor

from gossiplab_node.compression import Codec


class Int8(Codec):
    def encode(self, values: Tensor) -> bytes:
        largest = values.abs().max().item() or 1.0
        codes = (values / largest * 127).round().char()
        return struct.pack("<f", largest) + codes.numpy(force=True).tobytes()

    def decode(self, payload: bytes, count: int) -> np.ndarray:
        largest: float = struct.unpack_from("<f", payload)[0]
        return np.frombuffer(payload, np.int8, offset=4) / 127 * largest
