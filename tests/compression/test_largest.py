import numpy as np
import pytest
import torch

from gossiplab_node.compression.largest import SAMPLE, largest, largest_on_device


def misleading(rng, size):
    """Large exactly where the sample looks, so the guessed threshold is too high."""
    values = rng.random(size)
    values[(SAMPLE * size).astype(int)] += 1
    return values


KINDS = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "ties": lambda rng, size: rng.integers(-3, 4, size),
    "zeros": lambda rng, size: rng.choice([0.0, -0.0], size),
    "nearly_zeros": lambda rng, size: rng.standard_normal(size) * (rng.random(size) < 0.002),
    "rising": lambda rng, size: np.arange(size) // 1000,
    "misleading": misleading,
}


def by_sorting(values):
    return np.argsort(-np.abs(values), kind="stable")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 50, 300_001])
def test_it_equals_a_stable_sort(kind, size):
    values = KINDS[kind](np.random.default_rng(0), size).astype(np.float32)
    order = by_sorting(values)
    for count in {1, size // 100 + 1, size // 5 + 1, size}:
        np.testing.assert_array_equal(largest(values, count), np.sort(order[:count]))


@pytest.mark.parametrize("value", [np.nan, -np.nan, -np.inf])
def test_what_is_not_finite_comes_first_in_a_long_vector(value):
    values = np.random.default_rng(0).standard_normal(300_001, np.float32)
    values[-1] = value
    assert largest(values, 1).tolist() == [300_000]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_device_form_agrees(kind, device):
    sizes, counts = [500, 1, 30, 500, 30], [5, 1, 30, 5, 3]
    values = KINDS[kind](np.random.default_rng(0), sum(sizes)).astype(np.float32)
    blocks = zip(np.cumsum(sizes) - sizes, sizes, counts, strict=True)
    expected = np.concatenate([at + np.sort(by_sorting(values[at : at + n])[:k]) for at, n, k in blocks])
    assert largest_on_device(torch.tensor(values, device=device), sizes, counts).tolist() == expected.tolist()
