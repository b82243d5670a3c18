"""Each matrix as the product of two thin ones, after PowerSGD (Vogels, Karimireddy and Jaggi, 2019).

A tensor is a matrix M with one row for each index of its first dimension. The payload holds L, whose
orthonormal columns span M·Mᵀ·M·Ω for a Gaussian Ω, and R = Lᵀ·M. So L·R is a projection of M, which keeps
at least rank/min(rows, columns) of ‖M‖² on average. PowerSGD starts from the previous round's factor;
a compressor has no state, so this one starts afresh and takes a second power step instead.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gossiplab_node.compression.compressor import Compressor, require_finite
from gossiplab_node.compression.floats import check_received, pack_floats, unpack_floats
from gossiplab_node.compression.streams import Payload
from gossiplab_node.compression.updates import Dense, Joined, Product, Update
from gossiplab_node.errors import PeerError


class LowRank(Compressor):
    """A tensor that its factors would not make smaller, such as a bias, is sent whole."""

    def __init__(self, shapes: Sequence[torch.Size], rank: int) -> None:
        self._rank = rank
        self._headroom = 2 * rank  # L's entries are at most 1, so this much keeps L·R finite
        self._sizes = [shape.numel() for shape in shapes]
        self._matrices = [_matrix(shape, rank) for shape in shapes]
        self._lengths = [
            rank * sum(matrix) if matrix else size
            for matrix, size in zip(self._matrices, self._sizes, strict=True)
        ]
        self.size = sum(self._sizes)
        self.contraction = min(rank / min(matrix) if matrix else 1.0 for matrix in self._matrices)

    def encode(self, vector: Tensor) -> Payload:
        parts: list[Tensor] = []
        for block, matrix in zip(self._checked(vector).split(self._sizes), self._matrices, strict=True):
            parts += self._factors(block.view(matrix)) if matrix else [block]
        values = torch.cat([part.flatten() for part in parts])
        require_finite(values * self._headroom)  # every entry of a matrix reaches its right factor
        return pack_floats(values)

    def _factors(self, matrix: Tensor) -> list[Tensor]:
        sketch = matrix @ torch.randn(matrix.shape[1], self._rank, device=matrix.device)
        left = _orthonormal(matrix @ _orthonormal(matrix.T @ _orthonormal(sketch)))
        return [left, left.T @ matrix]

    def decode(self, payload: Payload) -> Update:
        values = unpack_floats(payload, sum(self._lengths), torch.device("cpu"))
        check_received(values * self._headroom)
        parts: list[Update] = []
        for code, matrix in zip(values.split(self._lengths), self._matrices, strict=True):
            if matrix:
                # Copies, since a matrix product may round differently at another address.
                left, right = (part.clone() for part in code.split([self._rank * side for side in matrix]))
                if left.abs().max() > 1.5:
                    raise PeerError("the payload holds a factor whose columns are not of unit length")
                parts.append(Product(left.view(-1, self._rank), right.view(self._rank, -1)))
            else:
                parts.append(Dense(code))
        return Joined(self._sizes, parts)


def _matrix(shape: torch.Size, rank: int) -> tuple[int, int] | None:
    rows, columns = shape[:1].numel(), shape[1:].numel()
    return (rows, columns) if rank * (rows + columns) < rows * columns else None


def _orthonormal(columns: Tensor) -> Tensor:
    basis: Tensor = torch.linalg.qr(columns).Q
    return basis
