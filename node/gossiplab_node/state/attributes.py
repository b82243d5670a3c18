"""Saves and restores what a user's object keeps in its attributes, so that a restart changes nothing.

A tensor that the object held from the start is restored in place. Other names for it, views of it, and closures
or optimizers that hold it thus stay valid. Nothing is pickled: the saved form is tensors, numbers and text.
"""

import random
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_library

_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_LEFT = ("left", None)
"""Stands for a value that is left as the object made it, such as a function."""
UNRESTORABLE = (
    "your code keeps state that a restart would lose, or that the nodes of a worker would share. Keep it in "
    "attributes of the model, the optimizer or the algorithm, and make optimizers and generators in `__init__` or "
    "`initial_state`. Iterators cannot be saved, and a loss, a task or a stepper may keep no state"
)


class Attributes:
    """`roots` gives the dictionaries to save, and `saved_elsewhere` the objects in them to pass over."""

    def __init__(self, roots: Callable[[], Any], saved_elsewhere: Callable[[], Iterable[object]]) -> None:
        self._roots, self._saved_elsewhere = roots, saved_elsewhere
        self._first: list[weakref.ref[Any]] = []
        self._first = [weakref.ref(array) for array in self._save(copy=False)[1]]

    def save(self, copy: bool = False) -> Any:
        """Without `copy`, the result shares the object's memory."""
        return self._save(copy)[0]

    def _save(self, copy: bool) -> tuple[Any, list[Any]]:
        arrays = [reference() for reference in self._first]
        numbers = {id(array): number for number, array in enumerate(arrays) if array is not None}
        passed = {id(each) for each in self._saved_elsewhere()}
        written, enclosing = set(), set()

        def save_array(array: Any) -> tuple[str, Any]:
            if id(array) not in numbers:
                numbers[id(array)] = len(arrays)
                arrays.append(array)
            number, content = numbers[id(array)], None
            if number not in written:
                written.add(number)
                content = array.detach() if isinstance(array, Tensor) else torch.from_numpy(array.copy())
                content = content.clone() if copy else content
            return "tensor" if isinstance(array, Tensor) else "array", (number, content)

        def save(value: Any) -> tuple[str, Any]:
            if isinstance(value, np.number | np.bool_) and np.isrealobj(value):
                return "numpy", (value.dtype.str, value.item())
            if isinstance(value, Enum):
                return "enum", value.name
            if value is None or type(value) in (bool, int, float, str):
                return "plain", value
            if id(value) in passed or id(value) in enclosing:
                return _LEFT
            enclosing.add(id(value))
            try:
                return save_array(value) if _is_array(value) else _save_parts(value, save)
            finally:
                enclosing.remove(id(value))

        return save(self._roots()), arrays

    def restore(self, saved: Any) -> None:
        arrays = dict(enumerate(reference() for reference in self._first))

        def restore(now: Any, saved: tuple[str, Any]) -> Any:
            kind, content = saved
            if kind not in ("tensor", "array"):
                return _restore_parts(now, kind, content, restore)
            number, tensor = content
            if tensor is not None:
                arrays[number] = _refill(arrays.get(number), tensor, kind == "array")
            return arrays[number]

        restore(self._roots(), saved)


def _is_array(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.layout == torch.strided and not value.is_quantized
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _refill(array: Any, saved: Tensor, is_numpy: bool) -> Any:
    if array is None:
        return saved.cpu().numpy() if is_numpy else saved
    if is_numpy:
        if not np.array_equal(array, saved.cpu().numpy()):
            array[...] = saved.cpu().numpy()
    elif array.shape != saved.shape or array.dtype != saved.dtype:
        array.data = saved.to(array.device)
    elif not torch.equal(array, saved.to(array.device)):  # a constant may be one that cannot be written
        array.data.copy_(saved)
    return array


def _save_parts(value: Any, save: Callable[[Any], tuple[str, Any]]) -> tuple[str, Any]:
    if isinstance(value, dict):
        return "dict", [(_name(key), save(item)) for key, item in value.items() if _name(key) is not None]
    for kind, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return kind, ([save(item) for item in value], getattr(value, "maxlen", None))
    if isinstance(value, bytes):
        return "bytes", value.hex()
    accessors = _accessors(value)
    if accessors:
        return "stateful", save(accessors[0]())
    if isinstance(value, SimpleNamespace) or (hasattr(value, "__dict__") and _is_users(type(value))):
        return "object", save(vars(value))
    return _LEFT


def _restore_parts(now: Any, kind: str, content: Any, restore: Callable[[Any, Any], Any]) -> Any:
    """A dictionary, list or object that is there is filled in place."""
    if kind == "plain":
        return content
    if kind == "left":
        return now
    if kind == "numpy":
        return np.dtype(content[0]).type(content[1])
    if kind == "enum":
        return type(now)[content] if isinstance(now, Enum) else now
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "dict":
        now = now if isinstance(now, dict) else {}
        keys = {_name(key): key for key in now if _name(key) is not None}
        for name in keys.keys() - dict(content).keys():
            del now[keys[name]]
        for name, item in content:
            if item != _LEFT:
                key = keys.get(name, name)
                now[key] = restore(now.get(key), item)
        return now
    if kind in _COLLECTIONS:
        items, longest = content
        return _restore_collection(now, _COLLECTIONS[kind], items, longest, restore)
    if kind == "object":
        # Its class cannot be named in a file. One that was made during the run comes back with its data alone.
        now = now if hasattr(now, "__dict__") else SimpleNamespace()
        restore(vars(now), content)
        return now
    accessors = _accessors(now)
    if not accessors:
        raise InputError(UNRESTORABLE)
    accessors[1](restore(None, content))
    return now


def _name(key: Any) -> Any:
    """What stands for a dictionary's key in a file, or None if nothing can."""
    if isinstance(key, tuple):
        return None if None in map(_name, key) else tuple(map(_name, key))
    if isinstance(key, np.integer):
        return int(key)
    return repr(key) if isinstance(key, Enum) else key if isinstance(key, str | int | float) else None


def _restore_collection(
    now: Any, collection: Any, saved: list[Any], longest: int | None, restore: Callable[[Any, Any], Any]
) -> Any:
    if not isinstance(now, collection):
        now = deque(maxlen=longest) if collection is deque else collection()
    before = list(now) + [None] * len(saved)
    items = [restore(item, content) for item, content in zip(before, saved, strict=False)]
    if collection is tuple:
        return now._make(items) if hasattr(now, "_make") else type(now)(items)
    now.clear()
    (now.update if collection is set else now.extend)(items)
    return now


def _accessors(value: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The functions that get and set the state of a random generator, an optimizer or a module."""
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return lambda: bits.state, lambda state: setattr(bits, "state", state)
    if isinstance(value, torch.Generator):
        return value.get_state, lambda state: value.set_state(state.cpu())
    if not isinstance(value, type):
        for names in ("state_dict", "load_state_dict"), ("get_state", "set_state"):
            if all(hasattr(type(value), name) for name in names):
                return getattr(value, names[0]), getattr(value, names[1])
    return (value.getstate, value.setstate) if type(value) is random.Random else None


def _is_users(kind: type) -> bool:
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file is None or not is_library(Path(file))
