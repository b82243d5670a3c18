"""Checks a data set's four arrays, and writes them as `gossiplab_node.data.prepared` describes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.data.prepared import ARRAYS, Description
from gossiplab_node.errors import InputError

MAX_CLASSES = 100_000
_CHANNELS = (1, 2, 3, 4)


@dataclass(frozen=True, eq=False)
class Arrays:
    """Inputs are float32 or, for images alone, uint8. Images are (samples, height, width, channels)."""

    x_train: NDArray[Any]
    y_train: NDArray[np.int64]
    x_test: NDArray[Any]
    y_test: NDArray[np.int64]

    @classmethod
    def checked(cls, given: Mapping[str, Any], source: str) -> Self:
        """A user's arrays in the stored form. `source` opens each message."""
        try:
            if missing := [name for name in ARRAYS if name not in given]:
                raise InputError(
                    f"it has no {', '.join(missing)}. It needs {', '.join(ARRAYS)}, "
                    f"and holds {', '.join(map(str, given)) or 'nothing'}"
                )
            x_train, y_train, x_test, y_test = (_numbers(name, given[name]) for name in ARRAYS)
            _check_shapes(x_train, y_train, x_test, y_test)
            arrays = cls(
                _inputs("x_train", x_train),
                _labels("y_train", y_train),
                _inputs("x_test", x_test),
                _labels("y_test", y_test),
            )
            if arrays.classes < 2:
                raise InputError("every label is 0, so there is nothing to classify")
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        return arrays

    def save(self, file: Path) -> None:
        """Writes one file, from which another process reads the same arrays with `load`."""
        np.savez(file, **vars(self))

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file) as archive:
            return cls(**archive)

    @property
    def classes(self) -> int:
        return int(max(self.y_train.max(), self.y_test.max())) + 1

    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in ARRAYS:
            array = np.ascontiguousarray(getattr(self, name))
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()[:24]

    def write(self, folder: Path) -> None:
        shape = self.x_train.shape[1:]
        statistics = _pixel_statistics(self.x_train) if self.x_train.dtype == np.uint8 else ()
        description = Description(
            (shape[2], shape[0], shape[1]) if len(shape) == 3 else shape,
            self.classes,
            len(self.y_train),
            len(self.y_test),
            *statistics,
        )
        stored = {name: getattr(self, name) for name in ARRAYS}
        if statistics:
            scale, shift = description.affine()
            stored["x_test"] = self.x_test * scale
            stored["x_test"] += shift
        for name, array in stored.items():
            np.save(folder / f"{name}.npy", np.ascontiguousarray(array))
        description.write(folder)


def _numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of one shape: {error}") from None
    if array.dtype.kind not in "biuf":
        advice = "; number the classes from 0" if name.startswith("y") else ""
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name}{advice}")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} holds no samples: its shape is {array.shape}")
    return array


def _are_pixels(inputs: NDArray[Any]) -> bool:
    return inputs.dtype == np.uint8 and inputs.ndim in (3, 4)


def _check_shapes(
    x_train: NDArray[Any], y_train: NDArray[Any], x_test: NDArray[Any], y_test: NDArray[Any]
) -> None:
    for part, inputs, labels in ("train", x_train, y_train), ("test", x_test, y_test):
        if len(inputs) != len(labels):
            raise InputError(f"x_{part} has {len(inputs)} samples, but y_{part} has {len(labels)}")
    if x_train.shape[1:] != x_test.shape[1:]:
        raise InputError(
            f"samples have shape {x_train.shape[1:]} in x_train, but {x_test.shape[1:]} in x_test"
        )
    if _are_pixels(x_train) != _are_pixels(x_test):
        raise InputError(
            f"x_train is {x_train.dtype} and x_test is {x_test.dtype}. uint8 images are standardized and "
            "other inputs are not, so give both one type"
        )


def _inputs(name: str, inputs: NDArray[Any]) -> NDArray[Any]:
    if _are_pixels(inputs):
        return _channels_last(name, inputs)
    with np.errstate(over="ignore"):
        floats = inputs.astype(np.float32, copy=False)
    finite = np.isfinite(floats).reshape(len(floats), -1).all(axis=1)
    if not finite.all():
        raise InputError(f"{name}[{finite.argmin()}] holds NaN, infinity or a number too large for float32")
    if floats.ndim == 1:
        return floats[:, None]
    return floats.transpose(0, 2, 3, 1) if floats.ndim == 4 else floats


def _channels_last(name: str, pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 3:
        return pixels[..., None]
    first, last = pixels.shape[1] in _CHANNELS, pixels.shape[3] in _CHANNELS
    if first == last:
        raise InputError(
            f"cannot tell which axis of {name}, of shape {pixels.shape}, holds the channels; "
            "give it as floats of shape (samples, channels, height, width)"
        )
    return pixels.transpose(0, 2, 3, 1) if first else pixels


def _labels(name: str, labels: NDArray[Any]) -> NDArray[np.int64]:
    if labels.size != len(labels):
        raise InputError(
            f"{name} has shape {labels.shape}, but needs one class number for each sample; "
            "for one-hot labels, take argmax(axis=1)"
        )
    values = labels.reshape(-1).astype(np.float64)
    valid = (values >= 0) & (values < MAX_CLASSES) & (values == np.floor(values))
    if not valid.all():
        raise InputError(
            f"{name}[{valid.argmin()}] is {values[valid.argmin()]:g}, "
            f"but a label is a whole number from 0 to {MAX_CLASSES - 1}"
        )
    return values.astype(np.int64)


def _pixel_statistics(images: NDArray[Any]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation, from exact sums, and so the same on every machine."""
    count = images[..., 0].size
    sums = images.sum(axis=0, dtype=np.int64).sum(axis=(0, 1)).tolist()
    squares = np.einsum("nhwc,nhwc->hwc", images, images, dtype=np.int64).sum(axis=(0, 1)).tolist()
    variances = [(count * square - total**2) / count**2 for total, square in zip(sums, squares, strict=True)]
    return tuple(total / count for total in sums), tuple(float(np.sqrt(v)) or 1.0 for v in variances)
