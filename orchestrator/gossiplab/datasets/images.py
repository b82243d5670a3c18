"""Reads a folder of images: `train/CLASS/*` and `test/CLASS/*`, or `CLASS/*` alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gossiplab.datasets.arrays import Arrays
from gossiplab_node.errors import InputError

SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".ppm",
    ".pgm",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
}
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")
_GREY_MODES = ("1", "L", "LA")
_LAYOUT = "An image folder holds train/CLASS/* and test/CLASS/*, or CLASS/* alone"

Samples = list[tuple[Path, int]]


@dataclass(frozen=True)
class ImageFolder:
    """Classes are numbered in order of name. Hidden files and files of other types are passed over."""

    root: Path
    train: Samples
    test: Samples

    @classmethod
    def scan(cls, root: Path) -> Self:
        parts = {folder.name.lower(): folder for folder in _folders(root)}
        train_folder = parts.get("train") or parts.get("training")
        test_folder = next((parts[name] for name in _TEST_NAMES if name in parts), None)
        if train_folder and not test_folder and not _folders(train_folder):
            train_folder = None  # It is a class, as beside `bus` and `car`.
        classes = _classes(train_folder or root)
        if len(classes) < 2:
            raise InputError(f"{train_folder or root} needs at least two folders of images. {_LAYOUT}")
        if not train_folder:
            # Every fifth image of each class is for testing.
            test = _numbered({name: files[4::5] for name, files in classes.items()}, list(classes))
            if not test:
                raise InputError(f"{root} has too few images to set every fifth of a class aside. {_LAYOUT}")
            held_out = set(test)
            return cls(
                root, [sample for sample in _numbered(classes, list(classes)) if sample not in held_out], test
            )
        if not test_folder or not (test_classes := _classes(test_folder)):
            raise InputError(f"{root} has training images but no test images in class folders. {_LAYOUT}")
        if unknown := [name for name in test_classes if name not in classes]:
            raise InputError(f"{test_folder} has classes that {train_folder} lacks: {', '.join(unknown)}")
        return cls(root, _numbered(classes, list(classes)), _numbered(test_classes, list(classes)))

    def paths(self) -> list[Path]:
        """Every image, and every folder in which a new one could appear."""
        return [*_tree(self.root), *(file for file, _ in self.train + self.test)]

    def read(self) -> Arrays:
        """The images are grey if all of them are, and otherwise RGB."""
        files = [file for file, _ in self.train + self.test]
        images = _decode(files[0])[None].repeat(len(files), axis=0)
        for index, file in enumerate(files):
            image = _decode(file)
            if image.shape[:2] != images.shape[1:3]:
                raise InputError(
                    f"{file} is {image.shape[1]}x{image.shape[0]}, but {files[0]} is "
                    f"{images.shape[2]}x{images.shape[1]}. Give all images one size, or resize them in a "
                    "my_data.py:load"
                )
            if image.shape[2] > images.shape[3]:
                images = images.repeat(3, axis=3)
            images[index] = image
        labels, cut = np.array([label for _, label in self.train + self.test], np.int64), len(self.train)
        return Arrays(images[:cut], labels[:cut], images[cut:], labels[cut:])


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _tree(folder: Path) -> list[Path]:
    return [folder, *(below for child in _folders(folder) for below in _tree(child))]


def _classes(folder: Path) -> dict[str, list[Path]]:
    """The images in and below each subfolder that has any."""
    found = {
        child.name: [
            path for below in _tree(child) for path in _entries(below) if path.suffix.lower() in SUFFIXES
        ]
        for child in _folders(folder)
    }
    return {name: files for name, files in found.items() if files}


def _numbered(classes: dict[str, list[Path]], names: list[str]) -> Samples:
    return [(file, label) for label, name in enumerate(names) for file in classes.get(name, ())]


def _decode(file: Path) -> NDArray[np.uint8]:
    """(height, width, 1 or 3), upright as a viewer shows it."""
    try:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a channel; read such images in a my_data.py:load")
            return np.atleast_3d(np.asarray(image.convert("L" if image.mode in _GREY_MODES else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {file}: {error}") from None
