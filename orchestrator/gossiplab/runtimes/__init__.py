"""The table of runtimes, which are the places where workers run.

A runtime is a package with a row in `RUNTIMES`. Its module `runtime` holds a subclass of `Runtime`, and is
imported only when it is needed. Its `__init__` is imported by every command, even `--help`, so it holds no more
than these two frozen dataclasses, of which either may be left out:

- `Options` are what `run`, `sweep` and `resume` take for it, as flags and as Python's keyword arguments.
- `RenderOptions` are what `gossiplab render` takes. A runtime without them cannot be rendered.
"""

from collections.abc import Callable, Mapping
from dataclasses import Field, field, fields
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from gossiplab_node.errors import InputError

if TYPE_CHECKING:
    from gossiplab.runtimes.runtime import Runtime

RUNTIMES = {
    "local": "gossiplab.runtimes.local.runtime:LocalRuntime",
    "docker": "gossiplab.runtimes.docker.runtime:DockerRuntime",
    "kubernetes": "gossiplab.runtimes.kubernetes.runtime:KubernetesRuntime",
}
AUTO, PREFERRED, FALLBACK = "auto", "docker", "local"
"""`auto` is the preferred runtime if that can be had. A runtime that the user names never falls back."""

OptionSet = Literal["Options", "RenderOptions"]


def option(help: str, **limits: float) -> Any:
    """Declares a field of a runtime's options. It is None unless it is given. The limits are `min` and `max`."""
    return field(default=None, metadata={"help": help, **limits})


def runtime_class(name: str) -> "type[Runtime]":
    found: type[Runtime] = resolve_name(RUNTIMES[name])
    return found


def option_classes(which: OptionSet = "Options") -> dict[str, Any]:
    """Returns that dataclass of each runtime that declares it, by the runtime's name."""
    packages = {name: import_module(row.rpartition(".")[0]) for name, row in RUNTIMES.items()}
    return {name: getattr(package, which) for name, package in packages.items() if hasattr(package, which)}


def declared_options(which: OptionSet = "Options") -> dict[str, tuple[str, Field[Any]]]:
    """Returns every option by its name, with the first runtime that declares it."""
    declared: dict[str, tuple[str, Field[Any]]] = {}
    for name, options in option_classes(which).items():
        for each in fields(options):
            declared.setdefault(each.name, (name, each))
    return declared


def read_options(name: str, given: Mapping[str, Any], which: OptionSet = "Options") -> Any:
    """Returns the runtime's dataclass with these values, or None if it declares none.

    Raises InputError for an unknown runtime, and for an option that is not this runtime's.
    """
    from gossiplab_node.config.section import suggest

    if name not in (AUTO, *RUNTIMES):
        raise InputError(f"the runtime `{name}` is unknown; {suggest(name, (AUTO, *RUNTIMES))}")
    options, declared = option_classes(which).get(name), declared_options(which)
    own = {each.name for each in fields(options)} if options else set()
    for key, value in given.items():
        if key not in declared:
            raise InputError(f"`{key}` is neither an argument nor an option of any runtime")
        if key not in own and value is not None:
            raise InputError(f"--{key.replace('_', '-')} is for --runtime {declared[key][0]}")
    return options(**{key: given.get(key) for key in own}) if options else None


def open_runtime(name: str, options: Mapping[str, Any], notify: Callable[[str], object]) -> "Runtime":
    if name == AUTO:
        reason = runtime_class(PREFERRED).why_unavailable()
        if reason:
            notify(f"Running locally, without Docker: {reason}")
        name = FALLBACK if reason else PREFERRED
    return runtime_class(name)(read_options(name, options), notify)
