"""CIFAR-10 with all of its training images, and a test set of only 64 of those. It is for timing alone."""

import numpy as np

from gossiplab.datasets import prepare_data
from gossiplab_node.config.data import DataConfig


def load() -> tuple[np.ndarray, ...]:
    folder = prepare_data(DataConfig(name="cifar10"))
    pixels, labels = np.load(folder / "x_train.npy"), np.load(folder / "y_train.npy")
    return pixels, labels, pixels[:64], labels[:64]
