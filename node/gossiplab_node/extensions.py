"""Takes a user's class or function in the place of one of ours, and checks that it fits."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from gossiplab_node.errors import InputError
from gossiplab_node.plugins import load_plugin

T = TypeVar("T", bound=type)


def load_subclass(key: str, reference: str, base: T) -> T:
    """The class that `reference` names under the experiment's `key`, if it is a complete subclass of `base`."""
    found: T = load_plugin(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        package = base.__module__.rpartition(".")[0]
        raise InputError(f"{key}: {reference} must be a subclass of {package}.{base.__name__}")
    missing = sorted(getattr(found, "__abstractmethods__", ()))
    if missing:
        raise InputError(f"{key}: {reference} must define `{'` and `'.join(missing)}`")
    return found


def with_options(
    name: str, function: Callable[..., Any], arguments: tuple[str, ...], options: Mapping[str, Any]
) -> Callable[..., Any]:
    """`function` with its `options` filled in, if it can then be called with the named `arguments`."""
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{option}=..." for option in options)])
        raise InputError(f"{name} cannot be called with ({call}): {error}") from None
    except ValueError:
        pass  # a function in C may not tell its signature
    return partial(function, **options)
