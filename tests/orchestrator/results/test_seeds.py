import numpy as np
import pytest
from scipy import stats

from gossiplab.results.seeds import band, mean_and_margin


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_the_margin_is_students(seeds):
    samples = np.random.default_rng(0).normal(size=seeds)
    mean, margin = mean_and_margin(samples)
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected))


def test_one_seed_has_no_margin_and_a_gap_has_no_mean():
    np.testing.assert_array_equal(mean_and_margin([3.0]), [3, np.nan])
    assert np.isnan(mean_and_margin([1, 2, np.nan])).all()


def curve(x, y):
    return {"x": np.array(x, float), "y": np.array(y, float)}


def test_seeds_are_compared_at_the_same_x_and_only_where_all_have_data():
    x, mean, margin = band([curve([1, 2, 3], [1, 2, 3]), curve([2, 4, 6], [2, 4, 6])], "x", "y")
    assert x.tolist() == mean.tolist() == [2, 3]
    assert margin.tolist() == [0, 0]  # evaluation by evaluation, they would seem to differ


def test_seeds_with_no_common_range_get_no_band():
    np.testing.assert_array_equal(band([curve([1], [4]), curve([3], [6])], "x", "y"), [[2], [5], [np.nan]])
