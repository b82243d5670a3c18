"""Turns what a user's `my_data.py:load` returned into named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gossiplab_node.contract.prepared import ARRAYS
from gossiplab_node.errors import InputError


def name_arrays(returned: Any, reference: str) -> Mapping[str, Any]:
    """Returns the arrays under the keys that a .npz file has."""
    match returned:
        case Mapping():
            return returned
        case (_, _, _, _):
            return dict(zip(ARRAYS, returned, strict=True))
        case (train, test) if not hasattr(train, "shape"):
            columns = (*_columns(train, f"{reference}: train"), *_columns(test, f"{reference}: test"))
            arrays = dict(zip(ARRAYS, columns, strict=True))
            return arrays | _class_names(train, test, arrays["y_train"], reference)
    found = f"{len(returned)} values" if isinstance(returned, tuple | list) else type(returned).__name__
    raise InputError(
        f"{reference} returned {found}. It must return {', '.join(ARRAYS)} as a tuple or a dict, "
        "or two torch data sets (train, test)"
    )


def _columns(part: Any, name: str) -> tuple[Any, Any]:
    """Returns inputs and labels, from a pair of them, as Keras gives, or from a data set of such pairs."""
    if isinstance(part, Mapping):
        raise InputError(f"{name} is a dict of {', '.join(map(str, part))}; give a pair (inputs, labels)")
    if isinstance(part, tuple) and len(part) == 2:
        return part
    if isinstance(part, list) and len(part) == 2 and all(hasattr(column, "shape") for column in part):
        return part[0], part[1]
    samples = [_pair(part[index], f"{name}[{index}]") for index in range(len(part))]
    return [inputs for inputs, _ in samples], [label for _, label in samples]


def _pair(sample: Any, name: str) -> tuple[Any, Any]:
    if isinstance(sample, Mapping):
        raise InputError(f"{name} is a dict of {', '.join(map(str, sample))}; give a pair (input, label)")
    if len(sample) != 2:
        raise InputError(f"{name} has {len(sample)} items, and only a pair (input, label) can be used")
    return np.asarray(sample[0]), np.asarray(sample[1])


def _class_names(train: Any, test: Any, labels: Any, reference: str) -> dict[str, list[str]]:
    """Returns the `classes` of a torchvision data set, unless its labels no longer match them."""
    names, test_names = _classes_of(train), _classes_of(test)
    if not names or not np.array_equal(np.unique(labels), np.arange(len(names))):
        return {}
    for number, (name, test_name) in enumerate(zip(names, test_names, strict=False)):
        if name != test_name and test_name in names:
            raise InputError(
                f"{reference}: class {number} is `{name}` in the training set, but `{test_name}` in the test set"
            )
    return {"class_names": names}


def _classes_of(part: Any) -> list[str]:
    if getattr(part, "target_transform", None):
        return []
    if hasattr(part, "indices") and hasattr(part, "dataset"):  # It is a `torch.utils.data.Subset`.
        return _classes_of(part.dataset)
    classes = getattr(part, "classes", None)
    return [str(name) for name in classes] if isinstance(classes, list | tuple) else []
