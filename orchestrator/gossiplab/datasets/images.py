"""Reads a folder of images as a data set. Each image is decoded as a viewer would show it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.image_layout import Layout
from gossiplab_node.errors import InputError

_GREY_MODES = ("1", "L", "LA")
_BACKGROUND = 128
"""What shows through a transparent pixel. On grey, both black and white drawings can be seen."""
_LEAST_CONTRAST = 32
"""Shades that differ by fewer than so many of the 256 levels count as hard to tell apart."""
_IN_A_FUNCTION = "read them in a my_data.py:load"


def read_images(layout: Layout) -> Arrays:
    """Decodes all images. Classes are numbered in order of name."""
    names = list(layout.train)
    train, val, test = (
        [(file, label) for label, name in enumerate(names) for file in part.get(name, ())]
        for part in (layout.train, layout.val, layout.test)
    )
    samples, cut = train + val + test, len(train) + len(val)
    pixels = _read_pixels([file for file, _ in samples])
    labels = np.array([label for _, label in samples], np.int64)
    return Arrays(
        pixels[:cut],
        labels[:cut],
        pixels[cut:],
        labels[cut:],
        class_names=tuple(os.fsencode(name).decode(errors="replace") for name in names),
        validation_size=len(val),
        has_float_pixels=pixels.dtype != np.uint8,
    )


def _read_pixels(files: Sequence[Path]) -> NDArray[Any]:
    """Returns (images, height, width, channels), which is grey if all images are, and otherwise RGB.

    The type is uint8, or float32 if any image has more than 8 bits.
    """
    first, _ = _decode(files[0])
    pixels = np.empty((len(files), *first.shape), first.dtype)
    examples: dict[str, Path] = {}
    shortened = []
    for index, file in enumerate(files):
        image, was_shortened = _decode(file)
        if image.shape[:2] != first.shape[:2]:
            raise InputError(
                f"{file} is {image.shape[1]}x{image.shape[0]}, but {files[0]} is "
                f"{first.shape[1]}x{first.shape[0]}. Give all images one size, or resize them in a my_data.py:load"
            )
        examples.setdefault(image.dtype.name, file)
        if "float32" in examples and len(examples) > 1:
            raise InputError(
                f"{' and '.join(map(str, examples.values()))} differ in depth, and 32-bit pixels have no fixed "
                f"range to compare by. Give all images one depth, or {_IN_A_FUNCTION}"
            )
        if image.shape[2] > pixels.shape[3]:
            pixels = pixels.repeat(3, axis=3)
        if image.itemsize > pixels.itemsize:
            pixels = _as_16_bits(pixels)
        pixels[index] = _as_16_bits(image) if image.itemsize < pixels.itemsize else image
        if was_shortened:
            shortened.append((int(image.min()), int(image.max()), file))
    _refuse_lost_contrast(shortened)
    return pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32, copy=False)


def _as_16_bits(pixels: NDArray[np.uint8]) -> NDArray[np.uint16]:
    return pixels * np.uint16(257)


def _refuse_lost_contrast(shortened: list[tuple[int, int, Path]]) -> None:
    """Pillow keeps the upper 8 bits of 16-bit colour, which say little if a sensor filled only the lower ones."""
    if not shortened:
        return
    lows, highs, files = zip(*shortened, strict=True)
    if max(highs) - min(lows) < _LEAST_CONTRAST:
        raise InputError(
            f"colour images of 16 bits, such as {files[0]}, are read with 8, and these use too little of their "
            f"range for that. Rescale them, or {_IN_A_FUNCTION}"
        )


def _decode(file: Path) -> tuple[NDArray[Any], bool]:
    """Returns upright pixels of shape (height, width, 1 or 3), and whether 16 bits were shortened to 8."""
    try:
        with Image.open(file) as stored:
            # The further pictures in a camera's JPEG file are previews.
            if getattr(stored, "is_animated", False) and stored.format != "MPO":
                raise ValueError("it has several frames, and a sample is one image")
            has_16_bits = any(re.search(r";16[BLN]|65535", str(tile[3])) for tile in stored.tile)
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):
                return np.atleast_3d(_deep_grey(image, stored.format)), False
            return np.atleast_3d(_eight_bits(image)), has_16_bits
    except UnidentifiedImageError:
        raise InputError(
            f"cannot read the image {file}: it is damaged, or in a format that must be converted first"
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {file}: {error}") from None


def _deep_grey(image: Image.Image, file_format: str | None) -> NDArray[Any]:
    if image.mode.startswith("I;16") or (image.mode == "I" and file_format in ("PNG", "PPM")):
        return np.asarray(image).astype(np.uint16)
    pixels = np.asarray(image).astype(np.float32)
    if not np.isfinite(pixels).all():
        raise ValueError("it holds NaN or infinity")
    return pixels


def _eight_bits(image: Image.Image) -> NDArray[np.uint8]:
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if not image.has_transparency_data:
        return np.asarray(image.convert(mode))
    image = image.convert("RGBA")
    colours, alpha = image.convert(mode), image.getchannel("A")
    pixels, opacity = np.asarray(colours), np.asarray(alpha)
    # Some programs write an alpha channel of zeros under an ordinary picture.
    if opacity.min() == 255 or (not opacity.any() and (pixels != pixels[0, 0]).any()):
        return pixels
    drawing = pixels[opacity > 0].astype(int)
    is_grey_too = drawing.size > 0 and np.abs(drawing - _BACKGROUND).max() < _LEAST_CONTRAST
    background = Image.new("L", image.size, 255 if is_grey_too else _BACKGROUND).convert(mode)
    return np.asarray(Image.composite(colours, background, alpha))
