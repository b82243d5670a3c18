"""Loads `my.py:name` from a user's own file.

The plug-ins of one folder share a scope, which holds the user's modules that they import. Two folders may each
have a `settings.py`: whenever a scope's code imports a name, `sys.modules` is first given that scope's module.
Libraries are imported as usual, once for the process.
"""

import builtins
import hashlib
import importlib
import importlib.util
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import pydantic

from gossiplab_node.errors import InputError

_LIBRARIES = (
    Path(sysconfig.get_path("stdlib")),
    Path(pydantic.__file__).parents[1],  # an image keeps its libraries outside site-packages
    Path(__file__).parent,
)


def is_plugin(name: str) -> bool:
    return ".py:" in name


def split_plugin(reference: str) -> tuple[Path, str]:
    file, _, attribute = reference.rpartition(":")
    return Path(file), attribute


def describe_failure(reference: str, error: BaseException) -> str:
    """Says what went wrong in a plug-in, and at which line of its file."""
    if isinstance(error, InputError):
        return str(error)
    file = str(split_plugin(reference)[0])
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    place = f" at line {lines[-1]}" if lines else ""
    return f"{reference} failed{place}: {type(error).__name__}: {error}"


@lru_cache(1024)
def is_library(path: Path) -> bool:
    """Whether the file or folder belongs to Python or to an installed package, and so is not the user's."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or any(map(path.is_relative_to, _LIBRARIES))


class Source(NamedTuple):
    """A user's module. For a package without `__init__.py`, `file` is where that would be, and `text` is empty."""

    file: Path
    text: bytes

    @classmethod
    def read(cls, file: Path) -> "Source":
        is_namespace = file.name == "__init__.py" and not file.exists()
        return cls(file, b"" if is_namespace else file.read_bytes())


class Sources:
    """Gives scopes the text of the user's modules. This class reads the disk, and a subclass a run's copy.

    A module is known by its plug-ins' folder and by its name, which for a plug-in itself is `/` and its file's name.
    """

    def __init__(self) -> None:
        self.scopes: dict[Path, _Scope] = {}
        self.loaded: dict[tuple[Path, str], Source] = {}
        """All that Python has imported so far."""

    def for_plugin(self, reference: str) -> "Sources":
        return self

    def kept(self, folder: Path, name: str) -> Source | None:
        """Returns the module if there is a copy of it, which is then used in place of the disk."""
        return None

    def read(self, folder: Path, name: str, file: Path) -> Source:
        """Reads a module that was found on the disk."""
        return Source.read(file)

    def note(self, folder: Path, name: str, source: Source) -> None:
        """Records a module just before it runs."""
        self.loaded[folder, name] = source

    def forget_edited(self) -> None:
        """Forgets all modules if one has been edited, so that a long-lived process runs the new text."""
        try:
            is_edited = any(Source.read(source.file) != source for source in self.loaded.values())
        except OSError:
            is_edited = True
        if is_edited:
            self.scopes.clear()
            self.loaded.clear()


_sources = [Sources()]
_added_by: dict[str, Path | None] = {}
"""For each entry of `sys.path`, the folder of the plug-in that added it."""


@contextmanager
def loading_from(sources: Sources) -> Iterator[None]:
    _sources.append(sources)
    try:
        yield
    finally:
        _sources.pop()


def load_plugin(reference: str, fresh: bool = False) -> Any:
    """The object that `reference` names.

    Its file and the user's modules that it imports run once. With `fresh` they run anew, so that the object shares
    none of their globals with any other.
    """
    file, attribute = split_plugin(reference)
    file = file.absolute()
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
        importlib.import_module = _import_module
        importlib.util.spec_from_file_location = _spec_from_file_location
    importlib.invalidate_caches()
    sources = _sources[-1].for_plugin(reference)
    sources.forget_edited()
    scopes = {} if fresh else sources.scopes
    if file.parent not in scopes:
        scopes[file.parent] = _Scope(file.parent, sources, scopes)
    module = scopes[file.parent].load(file)
    if not hasattr(module, attribute):
        raise InputError(f"{file} defines no `{attribute}`")
    return getattr(module, attribute)


class _Scope:
    """The user's modules as the plug-ins of one folder see them. It is also the loader of those modules."""

    def __init__(self, folder: Path, sources: Sources, peers: Mapping[Path, "_Scope"]) -> None:
        self._folder, self._sources, self._peers = folder, sources, peers
        self._modules: dict[str, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def load(self, file: Path) -> ModuleType:
        name = f"gossiplab_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:16]}"
        if name not in self._modules:
            _attribute_path(None)
            if str(self._folder) not in sys.path:
                sys.path.append(str(self._folder))
            sys.modules[name] = importlib.util.module_from_spec(self._spec_of(name, f"/{file.name}", file))
            try:
                self.exec_module(sys.modules[name])
            finally:
                _attribute_path(self._folder)
        sys.modules[name] = self._modules[name]
        return self._modules[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        is_relative = level > 0
        self.claim((globals.get("__package__") or "") if is_relative else name)
        return builtins.__import__(name, globals, locals, fromlist, level)

    def claim(self, name: str) -> None:
        """Gives `sys.modules` this scope's modules of the package that `name` is in, in place of another's."""
        top = name.partition(".")[0]
        held = sys.modules.get(top)
        if held is self._modules.get(top) or (held is not None and not _is_users(top, held)):
            return
        for other in [other for other in list(sys.modules) if other.partition(".")[0] == top]:
            del sys.modules[other]
        own = {key: module for key, module in self._modules.items() if key.partition(".")[0] == top}
        sys.modules.update(own)

    def find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top in _OURS or (top != name and top not in self._modules):
            return None
        source = self._sources.kept(self._folder, name)
        if source is None:
            spec = self.search(name, path)
            file = users_file(spec)
            if file is None:
                return spec
            if top == name and not file.is_relative_to(self._folder) and _library_imports():
                return spec  # A library's own import, as of code that it has generated, is left alone.
            source = self._sources.read(self._folder, name, file)
        self._sources.note(self._folder, name, source)
        return self._spec(name, source)

    def find_file(self, name: str, file: Path) -> ModuleSpec:
        """A module that the user's code loads by its path. It is known by that path, from the plug-ins' folder."""
        return self._spec_of(name, os.path.relpath(file, self._folder).replace(os.sep, "-"), file)

    def _spec_of(self, name: str, key: str, file: Path) -> ModuleSpec:
        source = self._sources.kept(self._folder, key) or self._sources.read(self._folder, key, file)
        self._sources.note(self._folder, key, source)
        return self._spec(name, source)

    def search(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Searches as Python does, except that what other plug-ins have added to `sys.path` comes last."""
        _attribute_path(self._folder)
        own = [entry for entry in sys.path if _added_by[entry] in (None, self._folder)]
        spec = PathFinder.find_spec(name, path or [*own, str(self._folder)])
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            spec = spec or finder.find_spec(name, path)
        return spec

    def _spec(self, name: str, source: Source) -> ModuleSpec:
        spec = ModuleSpec(name, self, origin=str(source.file), loader_state=source)  # type: ignore[arg-type]
        spec.has_location = True
        if source.file.name == "__init__.py":
            spec.submodule_search_locations = [str(source.file.parent)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Returns None, so that Python creates the module as usual."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name, (file, text) = module.__name__, module.__spec__.loader_state
        for peer in self._peers.values():  # a file that two folders import is one module
            shared = peer._modules.get(name)
            is_imported = peer is not self and sys.modules.get(name) is module
            if is_imported and getattr(shared, "__file__", None) == str(file):
                self._modules[name] = sys.modules[name] = peer._modules[name]
                return
        # Tracebacks and TorchScript read this text, and not what the file holds by now.
        lines = importlib.util.decode_source(text).splitlines(keepends=True)
        linecache.cache[str(file)] = len(text), None, lines, str(file)
        vars(module)["__builtins__"] = self._builtins
        self._modules[name] = module
        try:
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self._modules[name]
            raise
        self._modules[name] = sys.modules.get(name, module)


_OURS = ("gossiplab", "gossiplab_node", "__main__")
_plain_import_module = importlib.import_module
_plain_spec_from_file_location = importlib.util.spec_from_file_location


class _Finder:
    """Hands the imports that a plug-in causes to its scope."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        scope = _calling_scope()
        return scope.find(name, path) if scope else None


def _import_module(name: str, package: str | None = None) -> ModuleType:
    """Stands in for `importlib.import_module`, which does not go through `__import__`."""
    scope = _calling_scope()
    if scope:
        scope.claim(importlib.util.resolve_name(name, package))
    return _plain_import_module(name, package)


def _spec_from_file_location(name: str, location: Any = None, **options: Any) -> ModuleSpec | None:
    """Stands in for that function of `importlib.util`, which asks no finder."""
    spec = _plain_spec_from_file_location(name, location, **options)
    scope = _calling_scope()
    file = users_file(spec) if scope and not options and not _library_imports() else None
    return scope.find_file(name, file) if scope and file else spec


def _scope_of(frame: FrameType) -> _Scope | None:
    """Returns the scope whose code runs in the frame. A scope's modules have its own `__import__` as a builtin."""
    scope = getattr(frame.f_builtins.get("__import__"), "__self__", None)
    return scope if isinstance(scope, _Scope) else None


def _calling_scope() -> _Scope | None:
    """Returns the scope of the innermost code of a user's on the stack."""
    frame = sys._getframe()
    while frame.f_back and not _scope_of(frame):
        frame = frame.f_back
    return _scope_of(frame)


def _attribute_path(folder: Path | None) -> None:
    """Records that the new entries of `sys.path` were added by this folder's plug-ins, or with None by no plug-in."""
    for entry in sys.path:
        _added_by.setdefault(entry, folder)


def _library_imports() -> bool:
    """Whether the import under way was asked for by a library, and not by the user's own code."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
        frame = frame.f_back
    return _scope_of(frame) is None


def users_file(spec: ModuleSpec | None) -> Path | None:
    """The file of a `Source`, if the module is the user's own Python code."""
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    file = Path(spec.origin or Path(next(iter(spec.submodule_search_locations or ())), "__init__.py"))
    if file.suffix != ".py" or is_library(file):
        return None
    file = file.parent.resolve() / file.name
    return None if is_library(file) else file


def _is_users(name: str, module: ModuleType) -> bool:
    spec = getattr(module, "__spec__", None)
    if name in _OURS or spec is None:
        return False
    return isinstance(spec.loader, _Scope) or (name not in sys.stdlib_module_names and bool(users_file(spec)))
