"""A vector as raw little-endian float32 values: what the dense algorithms send."""

from types import SimpleNamespace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gossiplab_node.compression.streams import Payload
from gossiplab_node.errors import PeerError

Floats = NDArray[np.float32]

_HUGE_PAGE_VALUES = 1 << 20


def pack_floats(vector: Tensor) -> Payload:
    """Returns a copy of the bytes of `vector`, so the caller may change it afterwards."""
    values = vector.numpy(force=True).astype("<f4", copy=False)
    if values.size <= _HUGE_PAGE_VALUES:
        return values.tobytes()
    # Above 4 MiB NumPy asks for huge pages, which are filled faster than those of a `bytes`.
    return (values.copy() if vector.is_cpu else values).reshape(-1).data.cast("B").toreadonly()


def unpack_floats(payload: Payload, count: int, device: torch.device) -> Tensor:
    """The `count` values in `payload`. On a CPU they share its memory, so never write to them.

    A payload that does not start at a multiple of four bytes in memory is copied.
    """
    if len(payload) != 4 * count:
        raise PeerError(f"{count} float32 values take {4 * count} bytes, but the payload has {len(payload)}")
    values = np.frombuffer(payload, "<f4")
    return as_tensor(values if values.flags.aligned else values.copy()).to(device)


def as_tensor(values: Floats) -> Tensor:
    """A tensor over the same memory. torch has no read-only tensors, and warns of a read-only array."""
    if not values.flags.writeable:
        interface = values.__array_interface__
        interface["data"] = (interface["data"][0], False)
        values = np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
    return torch.from_numpy(values)


def all_finite(values: Floats | Tensor) -> bool:
    if isinstance(values, Tensor) and not values.is_cpu:
        return bool(values.isfinite().all())
    array = values.numpy(force=True) if isinstance(values, Tensor) else values
    return bool(np.isfinite(array).all())  # On a CPU, NumPy's is several times faster than torch's.


def check_received(values: Floats | Tensor) -> None:
    if not all_finite(values):
        raise PeerError("the payload holds a value that is not finite")
