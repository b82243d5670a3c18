"""The folder that holds a prepared data set: four .npy arrays and a description.

Inputs with three axes are images, stored as (height, width, channels), which is torch's channels_last.
`x_train` is float32, int64, or pixels that `Description.affine` standardizes. `x_test` is always of the
`input_type` and ready for a model, so that evaluation reads it in place. Labels are int64. Validation samples
that came with the data are at the end of `x_train` and `y_train`.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
ARRAYS = ("x_train", "y_train", "x_test", "y_test")

InputType = Literal["float32", "int64"]

_ALWAYS_WRITTEN = ("input_shape", "classes", "train_size", "test_size", "mean", "std")


@dataclass(frozen=True)
class Description:
    input_shape: tuple[int, ...]
    """Of one sample as a model sees it: (channels, height, width) for an image."""
    classes: int
    train_size: int
    test_size: int
    mean: tuple[float, ...] = ()
    """Of each channel's pixels over the training set; empty for inputs that are used as they are."""
    std: tuple[float, ...] = ()
    input_type: InputType = "float32"
    """The type of the inputs in a batch."""
    exact_in_float32: bool = True
    """Whether a cast to float32 keeps every input's value. It does not for most integers above 2**24."""
    class_names: tuple[str, ...] = ()
    """The name of each class, or nothing if the data gave only their numbers."""
    validation_size: int = 0
    """How many validation samples follow the `train_size` training samples."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / "description.json").read_bytes())
        tuples: dict[str, Any] = {
            key: tuple(value) for key, value in fields.items() if isinstance(value, list)
        }
        return cls(**fields | tuples)

    def write(self, folder: Path) -> None:
        """Leaves out unused fields, so that versions which share a data folder write the same built-in sets."""
        fields = {
            key: value
            for key, value in asdict(self).items()
            if key in _ALWAYS_WRITTEN or value != getattr(Description, key)
        }
        (folder / "description.json").write_text(json.dumps(fields) + "\n")

    @property
    def has_images(self) -> bool:
        return len(self.input_shape) == 3

    def affine(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The scale and shift that standardize a stored image.

        They have a whole image's shape, since broadcasting over an innermost axis of 3 is not vectorized.
        """
        _, height, width = self.input_shape
        mean, std = (np.tile(values, (height, width, 1)) for values in (self.mean, self.std))
        return (1 / std).astype(np.float32), (-mean / std).astype(np.float32)


def map_array(folder: Path, name: str) -> NDArray[Any]:
    """One of `ARRAYS`, in pages that all processes share.

    The mapping is copy-on-write because torch has no read-only tensors. The file is never written.
    """
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))
