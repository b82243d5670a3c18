"""Finds the entries of largest magnitude, exactly. Of equal ones, the earliest are kept.

Magnitudes are compared as the integers that share their bits. That keeps their order and puts NaN and
infinity on top, so a vector is finite if what is selected from it is.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gossiplab_node.compression.floats import Floats
from gossiplab_node.compression.streams import Integers

_MAGNITUDE = 0x7FFFFFFF
_CHUNK = 1 << 16  # So many values are scanned at a time, so that temporaries stay in the cache.
SAMPLE = np.sort(np.random.default_rng(0).random(1 << 14))
"""The places, from 0 to 1, at which a vector is sampled. They are irregular, so no stride lines up with them."""


def largest(values: Floats, count: int) -> Integers:
    """The increasing positions of the `count` largest magnitudes."""
    bits = values.view(np.int32)
    if len(bits) > 4 * _CHUNK and 4 * count < len(bits):
        candidates = _candidates(bits, count)
        if len(candidates) >= count:
            return candidates[_largest(bits[candidates] & _MAGNITUDE, count)]
    return _largest(bits & _MAGNITUDE, count)


def _largest(magnitudes: NDArray[np.int32], count: int) -> Integers:
    ordered = magnitudes.copy()
    ordered.partition(-count)
    threshold = ordered[-count]
    positions: Integers = (magnitudes >= threshold).nonzero()[0]
    surplus = len(positions) - count
    if surplus:
        return np.delete(positions, (magnitudes[positions] == threshold).nonzero()[0][-surplus:])
    return positions


def _candidates(bits: NDArray[np.int32], count: int) -> Integers:
    """Returns the positions that reach a threshold, which a sample puts so low that nearly always `count` do."""
    sample = bits[(SAMPLE * len(bits)).astype(np.int64)] & _MAGNITUDE
    expected = count * len(sample) / len(bits)
    rank = int(expected + 4 * expected**0.5) + 4
    threshold = int(np.partition(sample, -rank)[-rank])
    found, total = [], 0
    for start in range(0, len(bits), _CHUNK):
        # Once there are enough, a later entry that only ties with the threshold cannot win.
        least = threshold + 1 if total >= count else threshold
        reached = (bits[start : start + _CHUNK] & _MAGNITUDE) >= least
        found.append(reached.nonzero()[0] + start)
        total += len(found[-1])
    return np.concatenate(found)


def largest_on_device(vector: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    """`largest` of each consecutive block, as positions in `vector`, without waiting for its device."""
    # A key is a magnitude and then its position counted backwards. No two tie, so `topk` has one answer.
    keys = (vector.view(torch.int32) & _MAGNITUDE).long().bitwise_left_shift_(32)
    keys -= torch.arange(len(vector), device=vector.device)
    alike = defaultdict(list)
    for block, count in zip(keys.split(list(sizes)), counts, strict=True):
        alike[len(block), count].append(block)
    kept = [
        torch.stack(rows).topk(count, sorted=False).values.flatten() for (_, count), rows in alike.items()
    ]
    return (-torch.cat(kept) & 0xFFFFFFFF).sort().values
