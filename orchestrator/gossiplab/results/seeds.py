"""Means over seeds, with 95% Student-t intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gossiplab.results.curves import Curve


class Band(NamedTuple):
    """A curve over seeds: at each `x`, their mean and half its interval."""

    x: NDArray[np.float64]
    mean: NDArray[np.float64]
    margin: NDArray[np.float64]


def mean_and_margin(samples: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean over the first axis, and its margin, which is half the interval, and NaN for one seed.

    A NaN among the samples gives NaN: leaving out a seed that missed a target would flatter the method.
    """
    values = np.asarray(samples, float)
    unknown = np.full(values.shape[1:], np.nan)
    seeds = len(values)
    if seeds < 2:
        return values[0] if seeds else unknown, unknown

    from scipy.special import stdtrit

    with np.errstate(invalid="ignore"):
        return values.mean(0), stdtrit(seeds - 1, 0.975) * values.std(0, ddof=1) / np.sqrt(seeds)


def band(curves: Sequence[Curve], x: str, y: str) -> Band:
    """`y` against `x` over the seeds' curves.

    Seeds reach an evaluation at different bytes and times. So each is read at the same `x`, on a straight
    line between its evaluations, and only in the range that all of them cover. Where they share no range,
    as with a single evaluation, both coordinates are means, and there is no interval.
    """
    places = np.mean([curve[x] for curve in curves], axis=0)
    if all(np.array_equal(curve[x], curves[0][x]) for curve in curves):
        return Band(curves[0][x], *mean_and_margin([curve[y] for curve in curves]))
    low, high = max(curve[x][0] for curve in curves), min(curve[x][-1] for curve in curves)
    if low > high:
        return Band(places, np.mean([curve[y] for curve in curves], axis=0), np.full(len(places), np.nan))
    places = np.unique(places.clip(low, high))
    return Band(places, *mean_and_margin([np.interp(places, curve[x], curve[y]) for curve in curves]))
