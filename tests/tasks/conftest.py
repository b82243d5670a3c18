import itertools

import numpy as np
import pytest

from gossiplab.datasets.arrays import Arrays


@pytest.fixture
def prepared(tmp_path):
    """Writes inputs and labels as a prepared folder, whose test set is their first 20."""
    numbers = itertools.count()

    def write(inputs, labels):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        given = {"x_train": inputs, "y_train": labels, "x_test": inputs[:20], "y_test": labels[:20]}
        Arrays.checked(given, "test").write(folder)
        return folder

    return write


@pytest.fixture
def numbered(prepared):
    """1,003 samples of 10 classes. A sample's one input is its index."""
    return prepared(np.arange(1003.0), np.random.default_rng(0).integers(10, size=1003))
