"""A user's own compressor: two methods on one block of values. examples/my_compressor.py shows one."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.compression.compressor import Compressor, require_finite
from gossiplab_node.compression.floats import check_received
from gossiplab_node.compression.streams import Payload, Reader, pack_count
from gossiplab_node.compression.updates import Dense, Joined, Update
from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.errors import InputError, PeerError
from gossiplab_node.generators import seeded
from gossiplab_node.plugins import load_plugin


class Codec(ABC):
    """The base class of a user's own compressor, which an experiment names as `compressor: my.py:Half`.

    A codec is given one flat block of values at a time. A block is the whole model or one of its tensors, as the
    section's `scope` says. Nodes may share a codec, so it must keep no state. `encode` may draw from the global
    generators of torch, NumPy and `random`, but `decode` must depend on its arguments alone.

    Args:
        config: The experiment's `compressor` section, which is kept as `self.config`. A codec may read its
            `ratio`, `levels` and `rank`.

    Example:
        class Half(Codec):
            def encode(self, values):
                return values.half().numpy(force=True).tobytes()

            def decode(self, payload, count):
                return np.frombuffer(payload, np.float16).astype(np.float32)
    """

    def __init__(self, config: CompressorConfig) -> None:
        self.config = config

    @abstractmethod
    def encode(self, values: Tensor) -> bytes:
        """Returns the bytes to send for these finite float32 values, which may lie on a GPU."""

    @abstractmethod
    def decode(self, payload: bytes, count: int) -> Tensor | np.ndarray:
        """Returns the `count` values that `payload` stands for."""

    def contraction(self, count: int) -> float:
        """Returns the worst-case ω on a block of `count` values. The default is that of keeping a single one."""
        return 1 / count


class PluginCompressor(Compressor):
    """Applies a `Codec` to each block. The payload holds each block's length in bytes, and then those bytes."""

    def __init__(self, config: CompressorConfig, sizes: list[int]) -> None:
        codec = load_plugin(config.name)
        if not (isinstance(codec, type) and issubclass(codec, Codec)) or codec.__abstractmethods__:
            raise InputError(
                f"{config.name} must be a subclass of gossiplab_node.compression.Codec "
                "that defines `encode` and `decode`"
            )
        self._name, self._codec, self._sizes = config.name, codec(config), sizes
        self.size = sum(sizes)
        self.contraction = min(self._codec.contraction(size) for size in sizes)

    def encode(self, vector: Tensor) -> Payload:
        vector = self._checked(vector).clone()  # the user's code may write to it
        require_finite(vector)
        codes = [self._codec.encode(block) for block in vector.split(self._sizes)]
        for code in codes:
            if not isinstance(code, bytes | bytearray | memoryview):
                raise InputError(f"`encode` of {self._name} must return bytes, not {type(code).__name__}")
        return b"".join(pack_count(len(code)) + code for code in map(bytes, codes))

    def compress(self, vector: Tensor) -> tuple[Payload, Update]:
        payload = self.encode(vector)
        # No peer is at fault for what fails here, so the user's own errors are left as they are.
        blocks = self._decode_blocks(self._split(payload))
        for block in blocks:
            require_finite(block)
        return payload, Joined(self._sizes, [Dense(block) for block in blocks])

    def decode(self, payload: Payload) -> Update:
        codes = self._split(payload)
        try:
            blocks = self._decode_blocks(codes)
        except Exception as error:
            raise PeerError(f"{self._name} cannot decode the payload: {error!r}") from error
        for block in blocks:
            check_received(block)
        return Joined(self._sizes, [Dense(block) for block in blocks])

    def require_stateless(self, twin: Self, device: torch.device) -> None:
        """Raises InputError if the codec remembers. Nodes share it, so their placement would change the result."""
        with seeded(0):
            first, second = torch.randn(2, self.size).to(device)
        with seeded(1):
            payload = self.encode(first)
        sent = self._values(payload, seed=2)
        with seeded(3):
            self.compress(second)
        with seeded(1):
            if self.encode(first) != payload:
                raise InputError(
                    f"`encode` of {self._name} gives other bytes for the same values and seed. Nodes share a codec, "
                    "so keep no state in it, and draw from the global generator of torch, NumPy or `random`"
                )
        try:
            same = torch.equal(sent, twin._values(payload, seed=4))
        except Exception:  # `decode` has read an attribute that only `encode` sets.
            same = False
        if not same:
            raise InputError(
                f"`decode` of {self._name} depends on more than its arguments, so a receiver would not get "
                "what was sent; put all that it needs in the payload"
            )

    def _values(self, payload: Payload, seed: int) -> Tensor:
        with seeded(seed):
            return torch.cat(self._decode_blocks(self._split(payload)))

    def _split(self, payload: Payload) -> list[bytes]:
        reader = Reader(payload)
        codes = [bytes(reader.take(reader.count(len(payload)))) for _ in self._sizes]
        reader.finish()
        return codes

    def _decode_blocks(self, codes: list[bytes]) -> list[Tensor]:
        blocks = []
        for code, size in zip(codes, self._sizes, strict=True):
            block = torch.asarray(self._codec.decode(code, size), dtype=torch.float32, copy=True).flatten()
            if len(block) != size:
                raise InputError(f"`decode` of {self._name} must return {size} values, not {len(block)}")
            blocks.append(block)
        return blocks
