"""How the values that are sent get rounded and written.

Values come as consecutive blocks, each with a scale of its own. They are an array on the host or, when a
whole vector lies on a GPU, a tensor that is reduced there to what the payload holds.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gossiplab_node.compression.compressor import require_finite
from gossiplab_node.compression.floats import Floats, check_received, pack_floats
from gossiplab_node.compression.positions import pack_numbers, pack_positions, read_numbers, read_positions
from gossiplab_node.compression.streams import Flags, Payload, Reader, pack_count, pack_flags
from gossiplab_node.errors import PeerError


class Quantizer(ABC):
    contraction: NDArray[np.float64]
    """The worst-case ω of each block."""

    def __init__(self, counts: list[int]) -> None:
        self._counts = np.array(counts)
        self._starts = np.cumsum(counts) - counts
        self._count = sum(counts)

    @abstractmethod
    def pack(self, values: Floats | Tensor) -> Payload:
        """The code of these finite values."""

    @abstractmethod
    def read(self, reader: Reader) -> Floats:
        """The rounded values. They end the payload."""

    def _read_scales(self, reader: Reader) -> Floats:
        scales = np.frombuffer(reader.take(4 * len(self._counts)), "<f4")
        if not all(0 <= scale < np.inf for scale in scales.tolist()):
            raise PeerError("the payload holds a scale that is negative or not finite")
        return scales

    def _block_norms(self, values: Tensor, order: int) -> Tensor:
        blocks = values.split(self._counts.tolist())
        return torch.stack([torch.linalg.vector_norm(block, order, dtype=torch.float64) for block in blocks])


class Exact(Quantizer):
    """Each value as a float32."""

    def __init__(self, counts: list[int]) -> None:
        super().__init__(counts)
        self.contraction = np.ones(len(counts))

    def pack(self, values: Floats | Tensor) -> Payload:
        return pack_floats(torch.as_tensor(values))

    def read(self, reader: Reader) -> Floats:
        values = np.frombuffer(reader.take(4 * self._count), "<f4")
        reader.finish()
        values = values if values.flags.aligned else values.copy()
        check_received(values)
        return values


class Sign(Quantizer):
    """‖v‖₁/k · sign(v), in one bit for each value (Karimireddy et al., 2019). Zero counts as positive."""

    def __init__(self, counts: list[int]) -> None:
        super().__init__(counts)
        self.contraction = 1 / self._counts

    def pack(self, values: Floats | Tensor) -> Payload:
        if isinstance(values, Tensor):
            sums, signs = self._block_norms(values, 1).numpy(force=True), _pack_on_device(values < 0)
        else:
            sums = np.add.reduceat(np.abs(values), self._starts, dtype=np.float64)
            signs = pack_flags(values < 0)
        scales: Floats = (sums / self._counts).astype("<f4")
        return scales.tobytes() + signs

    def read(self, reader: Reader) -> Floats:
        scales, negative = self._read_scales(reader), reader.flags(self._count)
        reader.finish()
        return _signed(scales if len(scales) == 1 else scales.repeat(self._counts), negative)


class Qsgd(Quantizer):
    """Q_s(v)/(1 + β), with β = min(k/s², √k/s) (Alistarh et al., 2017).

    Q_s rounds each |v_i|/‖v‖₂ at random, without bias, to a multiple of 1/s. The division trades that for
    contraction. Most levels are zero when k ≫ s², so only the others are written, with their positions.
    """

    def __init__(self, counts: list[int], levels: int) -> None:
        super().__init__(counts)
        self._levels = levels
        self.contraction = 1 / (1 + np.minimum(self._counts / levels**2, np.sqrt(self._counts) / levels))

    def pack(self, values: Floats | Tensor) -> Payload:
        values = torch.as_tensor(values)
        norms = self._block_norms(values, 2).float()
        require_finite(norms)
        divisors = norms.where(norms > 0, 1)
        if len(norms) > 1:
            counts = torch.from_numpy(self._counts).to(values.device)
            divisors = divisors.repeat_interleave(counts, output_size=self._count)
        exact = values.abs().div_(divisors).mul_(self._levels)
        levels = exact.floor()
        levels += torch.rand_like(exact) < exact.sub_(levels)
        kept = levels.nonzero().view(-1)
        return b"".join(
            (
                pack_floats(norms),
                pack_count(len(kept)),
                pack_positions(kept.numpy(force=True)) if len(kept) < self._count else b"",
                pack_numbers(levels[kept].int().numpy(force=True).astype(np.int64) - 1),
                pack_flags((values[kept] < 0).numpy(force=True)),
            )
        )

    def read(self, reader: Reader) -> Floats:
        norms, count = self._read_scales(reader), reader.count(self._count)
        kept = read_positions(reader, count, self._count) if count < self._count else None
        levels, negative = read_numbers(reader, count) + 1, reader.flags(count)
        reader.finish()
        if levels.max(initial=0) > self._levels:
            raise PeerError(f"the payload holds a level above {self._levels}")
        kept = np.arange(count) if kept is None else kept
        steps = (norms * self.contraction / self._levels)[self._starts.searchsorted(kept, "right") - 1]
        values = np.zeros(self._count, np.float32)
        values[kept] = _signed((levels * steps).astype(np.float32), negative)
        return values


def _signed(magnitudes: Floats, negative: Flags) -> Floats:
    """Flips sign bits, which unlike `np.where` has no branch to mispredict."""
    bits = negative.astype(np.uint32)
    bits <<= 31
    bits ^= magnitudes.view(np.uint32)
    return bits.view(np.float32)


def _pack_on_device(flags: Tensor) -> bytes:
    """Does what `pack_flags` does, but on the device, so that an eighth as many bytes move to the host."""
    octets = torch.nn.functional.pad(flags.to(torch.uint8), (0, -len(flags) % 8)).view(-1, 8)
    shifts = torch.arange(8, dtype=torch.uint8, device=flags.device)
    return (octets << shifts).sum(1, dtype=torch.uint8).numpy(force=True).tobytes()
