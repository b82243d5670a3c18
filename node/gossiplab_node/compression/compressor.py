"""The contract that every compressor keeps."""

from abc import ABC, abstractmethod

from torch import Tensor

from gossiplab_node.compression.floats import Floats, all_finite
from gossiplab_node.compression.streams import Payload
from gossiplab_node.compression.updates import Update
from gossiplab_node.errors import RunError


class NonFiniteError(RunError):
    """A vector to be sent holds NaN or infinity, or its norm is beyond float32: training has diverged."""


def require_finite(values: Floats | Tensor) -> None:
    if not all_finite(values):
        raise NonFiniteError("the update is not finite")


class Compressor(ABC):
    """An operator C with its codec, for one model's flat float32 vector.

    It keeps no state, so nodes may share it. Randomness comes from torch's global generator.
    """

    size: int
    """The length of the vector."""
    contraction: float
    """The ω with E‖x − C(x)‖² ≤ (1 − ω)‖x‖² for every x (Definition 1 of SPARQ-SGD)."""
    density: float
    """The share of entries that an update may touch."""

    @abstractmethod
    def encode(self, vector: Tensor) -> Payload:
        """C(vector) as immutable bytes, never empty. Raises NonFiniteError."""

    @abstractmethod
    def decode(self, payload: Payload) -> Update:
        """Raises PeerError for a malformed payload."""

    def compress(self, vector: Tensor) -> tuple[Payload, Update]:
        """The payload, and bit for bit the update that a receiver will decode from it."""
        payload = self.encode(vector)
        return payload, self.decode(payload)

    def _checked(self, vector: Tensor) -> Tensor:
        if vector.shape != (self.size,) or vector.element_size() != 4:
            raise ValueError(f"expected {self.size} float32 values, not {vector.dtype} {list(vector.shape)}")
        return vector.detach() if vector.requires_grad else vector
