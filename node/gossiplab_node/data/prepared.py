"""The folder that holds a prepared data set: four .npy arrays and a description.

Inputs with three axes are images, stored as (height, width, channels), which is torch's channels_last.
`x_train` is float32, or uint8 pixels that `Description.affine` standardizes. `x_test` is always float32 and
ready for a model, so that evaluation reads it in place. Labels are int64.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
ARRAYS = ("x_train", "y_train", "x_test", "y_test")


@dataclass(frozen=True)
class Description:
    input_shape: tuple[int, ...]
    """Of one sample as a model sees it: (channels, height, width) for an image."""
    classes: int
    train_size: int
    test_size: int
    mean: tuple[float, ...] = ()
    """Of each channel's uint8 pixels over the training set; empty for inputs that are used as they are."""
    std: tuple[float, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / "description.json").read_bytes())
        return cls(**fields | {key: tuple(fields[key]) for key in ("input_shape", "mean", "std")})

    def write(self, folder: Path) -> None:
        (folder / "description.json").write_text(json.dumps(asdict(self)) + "\n")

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
