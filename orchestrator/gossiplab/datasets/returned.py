"""Turns what a user's `my_data.py:load` returned into named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gossiplab_node.data.prepared import ARRAYS
from gossiplab_node.errors import InputError


def name_arrays(returned: Any, reference: str) -> Mapping[str, Any]:
    match returned:
        case Mapping():
            return returned
        case (_, _, _, _):
            return dict(zip(ARRAYS, returned, strict=True))
        case (train, test) if not hasattr(train, "shape"):
            return dict(zip(ARRAYS, (*_columns(train), *_columns(test)), strict=True))
    found = f"{len(returned)} values" if isinstance(returned, tuple | list) else type(returned).__name__
    raise InputError(
        f"{reference} returned {found}. It must return {', '.join(ARRAYS)} as a tuple or a dict, "
        "or two torch data sets (train, test)"
    )


def _columns(part: Any) -> tuple[Any, Any]:
    """Inputs and labels, from a pair of them, as Keras gives, or from a data set of such pairs."""
    if isinstance(part, tuple) and len(part) == 2:
        return part
    samples = [part[index] for index in range(len(part))]
    return [np.asarray(sample[0]) for sample in samples], [np.asarray(sample[1]) for sample in samples]
