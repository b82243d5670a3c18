"""Finds the modules and packages beside a user's file that it imports, without running it."""

import ast
from collections.abc import Iterator
from pathlib import Path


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
