"""Saves and restores what a user's object keeps in its attributes, so that a restart changes nothing.

A tensor that the object held from the start is restored in place. Other names for it, views of it, and closures
or optimizers that hold it thus stay valid. Nothing is pickled: the saved form is tensors, numbers and text.
"""

import random
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.errors import RunError
from gossiplab_node.plugins import is_library

_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_LEFT = ("left", None)
"""Stands for a value that is left as the object made it, such as a function."""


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
            if isinstance(value, np.generic):
                value = value.item()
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
        return "dict", [(save(key), save(item)) for key, item in value.items()]
    for kind, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return kind, ([save(item) for item in value], getattr(value, "maxlen", None))
    if isinstance(value, bytes):
        return "bytes", value.hex()
    if isinstance(value, SimpleNamespace):
        return "object", save(vars(value))
    accessors = _accessors(value)
    if accessors:
        return "stateful", save(accessors[0]())
    if hasattr(value, "__dict__") and _is_users(type(value)):
        return "object", save(vars(value))
    return _LEFT


def _restore_parts(now: Any, kind: str, content: Any, restore: Callable[[Any, Any], Any]) -> Any:
    """A dictionary, list or object that is there is filled in place."""
    if kind == "plain":
        return content
    if kind == "left":
        return now
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "dict":
        now = now if isinstance(now, dict) else {}
        items = [(restore(None, key), item) for key, item in content if key != _LEFT]
        restored = {key: restore(now.get(key), item) for key, item in items if item != _LEFT or key in now}
        for key in [key for key in now if key not in restored and isinstance(key, str | int)]:
            del now[key]
        for key, item in restored.items():
            now[key] = item
        return now
    if kind in _COLLECTIONS:
        items, longest = content
        return _restore_collection(now, _COLLECTIONS[kind], items, longest, restore)
    accessors = _accessors(now)
    if kind == "stateful" and accessors:
        accessors[1](restore(None, content))
    elif kind == "object" and hasattr(now, "__dict__"):
        restore(vars(now), content)
    else:
        raise RunError(
            "your code keeps an object that it made during the run, which a restart cannot make again; "
            "make it in `initial_state` or `__init__`, or keep tensors and numbers"
        )
    return now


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
