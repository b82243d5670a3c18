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
    """A compression operator C with its wire format, for one model's flat float32 vector.

    `build_compressor` makes one from the experiment's `compressor` section and the shapes of the model's tensors.
    It keeps no state, so nodes may share it, and it draws from torch's global generator. To add an operator of
    your own, subclass `Codec`, which is simpler.

    Example:
        >>> compressor = build_compressor(CompressorConfig(name="topk", ratio=0.5), [torch.Size([4])])
        >>> payload, update = compressor.compress(torch.tensor([-9.0, 1.0, 8.0, 2.0]))
        >>> received = torch.zeros(4)
        >>> compressor.decode(payload).add_to(received)
        >>> received
        tensor([-9.,  0.,  8.,  0.])
    """

    size: int
    """The length of the vector."""
    contraction: float
    """The ω with E‖x − C(x)‖² ≤ (1 − ω)‖x‖² for every x (Definition 1 of SPARQ-SGD)."""

    @abstractmethod
    def encode(self, vector: Tensor) -> Payload:
        """Returns C(vector) as immutable bytes, which are never empty. Raises NonFiniteError."""

    @abstractmethod
    def decode(self, payload: Payload) -> Update:
        """Returns the update that a peer's payload stands for. Raises PeerError if the payload is malformed."""

    def compress(self, vector: Tensor) -> tuple[Payload, Update]:
        """Returns the payload, and bit for bit the update that a receiver will decode from it."""
        payload = self.encode(vector)
        return payload, self.decode(payload)

    def _checked(self, vector: Tensor) -> Tensor:
        if vector.shape != (self.size,) or vector.element_size() != 4:
            raise ValueError(f"expected {self.size} float32 values, not {vector.dtype} {list(vector.shape)}")
        return vector.detach()
