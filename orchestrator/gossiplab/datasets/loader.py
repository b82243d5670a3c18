"""Calls a user's `my_data.py:load`, as `python -m gossiplab.datasets.loader REFERENCE OPTIONS OUT`.

It notes which files the function reads, since an edit to those changes the data too. That needs a process of
its own: in a notebook, modules that are already imported would hide their reads. The user's modules are among
the files that are read, since a plug-in's imports never come from cached bytecode.
"""

import json
import os
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.own import Stamps, stamp
from gossiplab_node.contract.prepared import ARRAYS
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import describe_failure, load_plugin, split_plugin

_NATIVE = {".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".safetensors", ".sqlite", ".db"}
"""Native code opens these without Python's knowledge, so any beside the user's file counts as read."""

_NOT_DATA = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "/proc", "/sys", "/dev")


def main(reference: str, options: dict[str, Any], out: Path) -> None:
    """Pickles the arrays and the stamps into `out`, or else the InputError."""
    outcome: tuple[Arrays, Stamps] | InputError
    try:
        outcome = _call(reference, options)
    except InputError as error:
        outcome = InputError(str(error))
    with out.open("wb") as file:
        pickle.dump(outcome, file, pickle.HIGHEST_PROTOCOL)


def _call(reference: str, options: dict[str, Any]) -> tuple[Arrays, Stamps]:
    file, _ = split_plugin(reference)
    read = {str(path) for path in file.parent.iterdir() if path.suffix in _NATIVE}

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
            return
        # An import lists every folder on the path, and those change for reasons of their own.
        if event == "open" or not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
            read.add(str(Path(os.fsdecode(arguments[0] or ".")).absolute()))

    sys.addaudithook(note)
    try:
        given = _name_arrays(load_plugin(reference)(**options), reference)
    except (Exception, SystemExit) as error:
        hint = f" (it runs in {file.parent})" if isinstance(error, FileNotFoundError) else ""
        raise InputError(describe_failure(reference, error) + hint) from None
    ours = (*_NOT_DATA, *(sys.modules[name].__path__[0] for name in ("gossiplab", "gossiplab_node")))
    skipped = tuple(f"{folder}/" for folder in ours)
    watched = [path for path in read if not path.startswith(skipped) and "__pycache__" not in path]
    return Arrays.checked(given, reference), {path: stamp(path) for path in [str(file), *watched]}


def _name_arrays(returned: Any, reference: str) -> Mapping[str, Any]:
    """Returns what the function returned as arrays under the keys that a .npz file has."""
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


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
