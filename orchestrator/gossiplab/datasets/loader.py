"""Calls a user's `my_data.py:load`, as `python -m gossiplab.datasets.loader REFERENCE OUT`.

It notes which files the function reads, since an edit to those changes the data too. That needs a process of
its own: in a notebook, modules that are already imported would hide their reads. The user's modules are among
the files that are read, since a plug-in's imports never come from cached bytecode.
"""

import json
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.own import Stamps, stamp
from gossiplab.datasets.returned import name_arrays
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import load_plugin, split_plugin
from gossiplab_node.worker.tracing import describe_failure

_NATIVE = {".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".safetensors", ".sqlite", ".db"}
"""Native code opens these without Python's knowledge, so any beside the user's file counts as read."""

_NOT_DATA = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "/proc", "/sys", "/dev")


def main(reference: str, out: Path) -> None:
    outcome: dict[str, Any]
    try:
        given, stamps = _call(reference)
        Arrays.checked(given, reference).save(out / "arrays.npz")
        outcome = {"stamps": stamps}
    except InputError as error:
        outcome = {"error": str(error)}
    (out / "outcome.json").write_text(json.dumps(outcome))


def _call(reference: str) -> tuple[Mapping[str, Any], Stamps]:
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
        given = name_arrays(load_plugin(reference)(), reference)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        hint = f" (it runs in {file.parent})" if isinstance(error, FileNotFoundError) else ""
        raise InputError(describe_failure(reference, error) + hint) from None
    ours = (*_NOT_DATA, *(sys.modules[name].__path__[0] for name in ("gossiplab", "gossiplab_node")))
    skipped = tuple(f"{folder}/" for folder in ours)
    watched = [path for path in read if not path.startswith(skipped) and "__pycache__" not in path]
    return given, {path: stamp(path) for path in [str(file), *watched]}


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
