"""Finds the user's own files that a worker must see, so that containers get those and no more."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import split_plugin


def user_files(experiment: Experiment) -> list[Path]:
    """The plug-ins, the modules and packages beside them that they import, and GOSSIPLAB_MOUNT's paths."""
    found: set[Path] = set()
    for file in {split_plugin(reference)[0] for reference in experiment.plugins()}:
        found |= with_siblings(file)
    for entry in filter(None, os.environ.get("GOSSIPLAB_MOUNT", "").split(os.pathsep)):
        if not (path := Path(entry).expanduser().resolve()).exists():
            raise InputError(f"GOSSIPLAB_MOUNT names {path}, which does not exist")
        found.add(path)
    return sorted(path for path in found if found.isdisjoint(path.parents))


def with_siblings(plugin: Path) -> set[Path]:
    found = {plugin}
    unread = [plugin]
    while unread:
        for name in _imports(unread.pop()):
            module, package = plugin.parent / f"{name}.py", plugin.parent / name
            if module.is_file() and module not in found:
                found.add(module)
                unread.append(module)
            if package not in found and (modules := list(package.rglob("*.py"))):
                found.add(package)
                unread += modules
    return found


def _imports(file: Path) -> Iterator[str]:
    """The top-level names in the file's absolute imports, wherever they stand."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return  # If the file is ever imported, the worker reports this as the user's error.
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            yield statement.module.partition(".")[0]
