"""Checks a data set's arrays, and writes them as `gossiplab_node.contract.prepared` describes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gossiplab.datasets.labels import number_classes
from gossiplab_node.contract.prepared import ARRAYS, Description
from gossiplab_node.errors import InputError

KEYS = (*ARRAYS, "x_val", "y_val", "class_names")
"""All that a .npz file or a function's dict may hold."""

_CHANNELS = (1, 2, 3, 4)


@dataclass(frozen=True, eq=False)
class Arrays:
    """Inputs are float32, int64 or, for images alone, uint8. Images are (samples, height, width, channels)."""

    x_train: NDArray[Any]
    y_train: NDArray[np.int64]
    x_test: NDArray[Any]
    y_test: NDArray[np.int64]
    class_names: tuple[str, ...] = ()
    validation_size: int = 0
    """How many samples at the end of `x_train` and `y_train` are for validation."""
    has_float_pixels: bool = False
    """Whether float32 inputs are the pixels of image files, which are standardized as uint8 pixels are."""

    @classmethod
    def checked(cls, given: Mapping[str, Any], source: str) -> Self:
        """Returns a user's arrays in the stored form. An error's message begins with `source`."""
        try:
            parts = _parts(given)
            arrays = {key: _array(key, given[key]) for part in parts for key in (f"x_{part}", f"y_{part}")}
            _check_shapes(arrays, parts)
            _check_columns(given, parts)
            inputs = _inputs({key: array for key, array in arrays.items() if key.startswith("x")})
            labels, names = number_classes(
                {key: array for key, array in arrays.items() if key.startswith("y")}, given.get("class_names")
            )
        except (InputError, UnicodeDecodeError) as error:
            raise InputError(f"{source}: {error}") from None
        x_train, y_train = inputs["x_train"], labels["y_train"]
        if "val" in parts:
            x_train = np.concatenate([x_train, inputs["x_val"]])
            y_train = np.concatenate([y_train, labels["y_val"]])
        return cls(x_train, y_train, inputs["x_test"], labels["y_test"], names, len(labels.get("y_val", ())))

    @property
    def classes(self) -> int:
        return int(max(self.y_train.max(), self.y_test.max())) + 1

    @cached_property
    def exact_in_float32(self) -> bool:
        return self.x_train.dtype != np.int64 or (_fits_float32(self.x_train) and _fits_float32(self.x_test))

    def digest(self) -> str:
        """Returns a hash of the samples' values. It ignores class names, and whether 3 is written as 3.0."""
        digest = hashlib.sha256()
        for name in ARRAYS:
            array = getattr(self, name)
            if name.startswith("x") and array.dtype == np.int64 and self.exact_in_float32:
                array = array.astype(np.float32)
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        if self.validation_size or self.has_float_pixels:
            digest.update(f"{self.validation_size} {self.has_float_pixels}".encode())
        return digest.hexdigest()[:24]

    def write(self, folder: Path) -> None:
        shape, train_size = self.x_train.shape[1:], len(self.y_train) - self.validation_size
        are_pixels = self.x_train.dtype == np.uint8 or self.has_float_pixels
        mean, std = _pixel_statistics(self.x_train[:train_size]) if are_pixels else ((), ())
        description = Description(
            input_shape=(shape[2], shape[0], shape[1]) if len(shape) == 3 else shape,
            classes=self.classes,
            train_size=train_size,
            test_size=len(self.y_test),
            mean=mean,
            std=std,
            input_type="int64" if self.x_train.dtype == np.int64 else "float32",
            exact_in_float32=self.exact_in_float32,
            class_names=self.class_names,
            validation_size=self.validation_size,
        )
        stored = {name: getattr(self, name) for name in ARRAYS}
        if are_pixels:
            scale, shift = description.affine()
            stored["x_test"] = self.x_test * scale
            stored["x_test"] += shift
        for name, array in stored.items():
            np.save(folder / f"{name}.npy", np.ascontiguousarray(array))
        description.write(folder)


def _parts(given: Mapping[str, Any]) -> list[str]:
    """Returns the parts of the data set that `given` holds, and refuses any key that would go unused."""
    parts = ["train", "test", "val"] if "x_val" in given or "y_val" in given else ["train", "test"]
    needed = [f"{side}_{part}" for part in parts for side in "xy"]
    missing = [key for key in needed if key not in given]
    if missing:
        raise InputError(
            f"it has no {', '.join(missing)}. It needs {', '.join(needed)}, "
            f"and holds {', '.join(map(str, given)) or 'nothing'}"
        )
    unknown = [str(key) for key in given if key not in KEYS]
    if unknown:
        raise InputError(
            f"it holds {', '.join(unknown)}, which gossiplab would not use. Remove or rename what is not "
            f"one of {', '.join(KEYS)}"
        )
    return parts


def _array(name: str, value: Any) -> NDArray[Any]:
    """Returns an array of numbers or, for labels, of numbers or texts."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked values; fill them in, or leave those samples out")
    try:
        array = np.asarray(value)
        if array.dtype == object:  # pandas gives its texts, and its columns of mixed types, as objects.
            array = np.array(array.tolist())
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of one shape: {error}") from None
    if name.startswith("y") and array.dtype.kind in "SU":
        array = np.strings.decode(array) if array.dtype.kind == "S" else array
    elif array.dtype.kind not in "biuf":
        wanted = "a number or a name for every sample" if name.startswith("y") else "real numbers"
        raise InputError(f"{name} must hold {wanted}, not {array.dtype.name}")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} holds no samples: its shape is {array.shape}")
    return array


def _are_pixels(inputs: NDArray[Any]) -> bool:
    return inputs.dtype == np.uint8 and inputs.ndim in (3, 4)


def _check_shapes(arrays: Mapping[str, NDArray[Any]], parts: list[str]) -> None:
    train = arrays["x_train"]
    for part in parts:
        inputs, labels = arrays[f"x_{part}"], arrays[f"y_{part}"]
        if len(inputs) != len(labels):
            raise InputError(f"x_{part} has {len(inputs)} samples, but y_{part} has {len(labels)}")
        if inputs.shape[1:] != train.shape[1:]:
            raise InputError(
                f"samples have shape {train.shape[1:]} in x_train, but {inputs.shape[1:]} in x_{part}"
            )
        if _are_pixels(inputs) != _are_pixels(train):
            raise InputError(
                f"x_train is {train.dtype} and x_{part} is {inputs.dtype}. uint8 images are standardized and "
                "other inputs are not, so give both one type"
            )


def _check_columns(given: Mapping[str, Any], parts: list[str]) -> None:
    """Data frames are used by position, so the columns of all parts must be in one order."""
    for side, part in product("xy", parts):
        train, other = (getattr(given[f"{side}_{name}"], "columns", ()) for name in ("train", part))
        for expected, found in zip(train, other, strict=False):
            if found != expected and len(train) > 1:
                raise InputError(
                    f"{side}_{part} has the column `{found}` where {side}_train has `{expected}`; "
                    "give both the same columns in the same order"
                )


def _inputs(given: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Returns the inputs of all parts in one stored type, with the channels of images last."""
    if _are_pixels(given["x_train"]):
        return {name: _channels_last(name, pixels) for name, pixels in given.items()}
    cast: dict[str, NDArray[Any]]
    if all(inputs.dtype.kind in "iu" for inputs in given.values()):
        cast = {name: _integers(name, inputs) for name, inputs in given.items()}
    else:
        cast = {name: _floats(name, inputs) for name, inputs in given.items()}
    if cast["x_train"].ndim == 1:
        return {name: inputs[:, None] for name, inputs in cast.items()}
    if cast["x_train"].ndim == 4:
        return {name: inputs.transpose(0, 2, 3, 1) for name, inputs in cast.items()}
    return cast


def _is_small(inputs: NDArray[Any]) -> bool:
    """Whether the inputs lie in the range in which float32 holds every whole number."""
    return max(-float(inputs.min()), float(inputs.max())) <= 2**24


def _fits_float32(integers: NDArray[Any]) -> bool:
    if _is_small(integers):
        return True
    with np.errstate(invalid="ignore"):
        return np.array_equal(integers.astype(np.float32).astype(np.int64), integers)


def _integers(name: str, inputs: NDArray[Any]) -> NDArray[np.int64]:
    if inputs.dtype.kind == "u" and int(inputs.max()) >= 2**63:
        raise InputError(f"{name} holds {inputs.max()}, which is too large for int64")
    return inputs.astype(np.int64, copy=False)


def _floats(name: str, inputs: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        floats = inputs.astype(np.float32, copy=False)
    finite = np.isfinite(floats).reshape(len(floats), -1).all(axis=1)
    if not finite.all():
        raise InputError(f"{name}[{finite.argmin()}] holds NaN, infinity or a number too large for float32")
    if inputs.dtype != np.float32 and not _is_small(inputs):
        _refuse_merged_ids(name, inputs.reshape(len(inputs), -1))
    if not floats.any() and inputs.any():
        raise InputError(f"{name} holds only numbers that are too small for float32; scale them up")
    return floats


def _refuse_merged_ids(name: str, table: NDArray[Any]) -> None:
    """Stops if a column of whole numbers, such as the ids in a table of floats, would lose some of them."""
    whole = (table % 1 == 0) & (np.abs(table) < 2.0**63)
    for column in np.flatnonzero(whole.all(axis=0)):
        distinct = np.unique(table[:, column])
        merged = np.diff(distinct.astype(np.float32)) == 0
        if merged.any():
            first, second = (int(value) for value in distinct[merged.argmax() :][:2])
            raise InputError(
                f"column {column} of {name} holds {first} and {second}, which are one number in float32. "
                "Give all inputs as integers, number these values from 0, or scale the column"
            )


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


def _pixel_statistics(images: NDArray[Any]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation. For uint8 they come from exact sums, on every machine."""
    if images.dtype != np.uint8:
        mean, std = (measure(images, axis=(0, 1, 2), dtype=np.float64) for measure in (np.mean, np.std))
        return tuple(np.ravel(mean).tolist()), tuple(value or 1.0 for value in np.ravel(std).tolist())
    count = images[..., 0].size
    sums = images.sum(axis=0, dtype=np.int64).sum(axis=(0, 1)).tolist()
    squares = np.einsum("nhwc,nhwc->hwc", images, images, dtype=np.int64).sum(axis=(0, 1)).tolist()
    variances = [(count * square - total**2) / count**2 for total, square in zip(sums, squares, strict=True)]
    return tuple(total / count for total in sums), tuple(float(np.sqrt(v)) or 1.0 for v in variances)
