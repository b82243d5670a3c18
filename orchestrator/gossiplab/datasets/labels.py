"""Numbers the classes of a user's labels, and finds their names.

Whole numbers that begin at 0 are class numbers already. Any other labels are numbered in their own order, and
each class is named after its label.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.errors import InputError

MAX_CLASSES = 100_000


def number_classes(
    given: Mapping[str, NDArray[Any]], class_names: Any = None
) -> tuple[dict[str, NDArray[np.int64]], tuple[str, ...]]:
    """Returns the class numbers of each array in `given`, which includes `y_train`, and the class names."""
    labels = {key: _one_for_each_sample(key, array) for key, array in given.items()}
    _check_alike(given)
    found = np.unique(np.concatenate(list(labels.values())))
    if len(found) < 2:
        raise InputError(f"every label is {found[0]}, so there is nothing to classify")
    names = () if class_names is None else _checked_names(class_names)

    if found.dtype.kind == "U":
        used = set(found.tolist())
        source, classes = "y_train", _in_order(labels["y_train"])
        if names:
            source, classes = "class_names", [name for name in dict.fromkeys(names) if name in used]
        return {key: _positions(key, array, classes, source) for key, array in labels.items()}, tuple(classes)

    _check_signs(labels, found)
    # Labels above 0 are class numbers too if `class_names` is long enough to be indexed by them.
    if found[0] == 0 or (found[0] > 0 and found[-1] < len(names)):
        count = int(found[-1]) + 1
        if count > MAX_CLASSES:
            raise InputError(f"a label is {count - 1}, but labels from 0 must be under {MAX_CLASSES}")
        if names and len(names) < count:
            raise InputError(f"class_names has {len(names)} names, but the labels go from 0 to {count - 1}")
        if not names and given["y_train"].dtype.kind == "b" and count == 2:
            names = ("False", "True")
        return labels, names[:count]

    classes = np.unique(labels["y_train"]).tolist()
    numbers = {key: _positions(key, array, classes, "y_train") for key, array in labels.items()}
    if names and len(names) != len(classes):
        raise InputError(f"class_names has {len(names)} names, but the labels have {len(classes)} classes")
    return numbers, names or tuple(map(str, classes))


def _one_for_each_sample(key: str, labels: NDArray[Any]) -> NDArray[Any]:
    """Returns a vector of texts or of int64."""
    is_text = labels.dtype.kind == "U"
    if labels.size != len(labels):
        if is_text or labels.ndim != 2:
            raise InputError(f"{key} has shape {labels.shape}, but needs one label for each sample")
        return _from_one_hot(key, labels)
    labels = labels.reshape(-1)
    if is_text:
        missing = np.isin(np.strings.strip(labels), ("", "nan"))
        if missing.any():
            raise InputError(f"{key}[{missing.argmax()}] has no label")
        return labels
    values = labels.astype(np.float64)
    whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    if not whole.all():
        raise InputError(
            f"{key}[{whole.argmin()}] is {values[whole.argmin()]:g}, but a label is a whole number or a name"
        )
    return labels.astype(np.int64)


def _from_one_hot(key: str, rows: NDArray[Any]) -> NDArray[np.int64]:
    one_hot = ((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1)
    if not one_hot.all():
        raise InputError(
            f"{key} has shape {rows.shape}, and its row {one_hot.argmin()} is not one-hot. "
            "Each sample needs exactly one class"
        )
    return np.asarray(rows.argmax(axis=1), np.int64)


def _check_alike(given: Mapping[str, NDArray[Any]]) -> None:
    """One-hot rows of different widths, as `get_dummies` gives for each part, do not mean the same classes."""
    train = given["y_train"]
    for key, labels in given.items():
        if (labels.dtype.kind == "U") != (train.dtype.kind == "U"):
            raise InputError(
                f"one of y_train and {key} holds names and the other numbers; give both one form"
            )
        widths = train[0].size, labels[0].size
        if min(widths) > 1 and widths[0] != widths[1]:
            raise InputError(f"one-hot labels have {widths[0]} columns in y_train, but {widths[1]} in {key}")


def _check_signs(labels: Mapping[str, NDArray[Any]], found: NDArray[Any]) -> None:
    """Apart from the usual pair of -1 and 1, a negative label may be a class or may mark a missing label."""
    if found.tolist() == [-1, 1]:
        return
    for key, array in labels.items():
        if array.min() < 0:
            raise InputError(
                f"{key}[{array.argmin()}] is {array.min()}, which may be a class or mean that there is no "
                "label. Number the classes from 0, and leave out samples that have none"
            )


def _checked_names(class_names: Any) -> tuple[str, ...]:
    if np.ndim(class_names) != 1:
        raise InputError("class_names must be a list with one name for each class")
    return tuple(name.decode() if isinstance(name, bytes) else str(name) for name in class_names)


def _in_order(labels: NDArray[Any]) -> list[str]:
    """Sorts the distinct names. Numbers that were read as text are sorted as numbers."""
    names: list[str] = np.unique(labels).tolist()
    return sorted(names, key=int) if all(name.isdecimal() for name in names) else names


def _positions(key: str, labels: NDArray[Any], classes: list[Any], source: str) -> NDArray[np.int64]:
    if len(classes) > MAX_CLASSES:
        raise InputError(f"there are {len(classes):,} classes, and the most is {MAX_CLASSES:,}")
    numbers = {label: number for number, label in enumerate(classes)}
    try:
        return np.array([numbers[label] for label in labels.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"{key} has the label {error}, which {source} lacks") from None
