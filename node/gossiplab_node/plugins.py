"""Loads `my.py:name` from a user's own file."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from gossiplab_node.errors import InputError


def is_plugin(name: str) -> bool:
    return ".py:" in name


def split_plugin(reference: str) -> tuple[Path, str]:
    file, _, attribute = reference.rpartition(":")
    return Path(file), attribute


def load_plugin(reference: str) -> Any:
    """The object that `reference` names. Its file runs once for each content, and may import its siblings."""
    file, attribute = split_plugin(reference)
    source = file.read_bytes()
    name = f"gossiplab_plugin_{hashlib.sha256(bytes(file) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        try:
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    if not hasattr(sys.modules[name], attribute):
        raise InputError(f"{file} defines no `{attribute}`")
    return getattr(sys.modules[name], attribute)
