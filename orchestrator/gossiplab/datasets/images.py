"""Reads a folder of images as a data set."""

import os

import numpy as np

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.image_layout import Layout
from gossiplab.datasets.pixels import read_pixels


def read_images(layout: Layout) -> Arrays:
    """Decodes all images. Classes are numbered in order of name."""
    names = list(layout.train)
    train, val, test = (
        [(file, label) for label, name in enumerate(names) for file in part.get(name, ())]
        for part in (layout.train, layout.val, layout.test)
    )
    samples, cut = train + val + test, len(train) + len(val)
    pixels = read_pixels([file for file, _ in samples])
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
