"""Finds the user's files that plug-ins may open, so that containers get those and no more."""

import os
from pathlib import Path

from gossiplab.runtimes.runtime import Job
from gossiplab_node.contract.usercode import Code
from gossiplab_node.errors import InputError


def user_files(job: Job) -> list[Path]:
    """GOSSIPLAB_MOUNT's paths, and the imported modules and packages, where they still exist.

    Code is loaded from the run's copy. These are for paths that start at `__file__`, such as a package's tables.
    """
    code = Code.open(job.folder.code, job.experiment)
    found: set[Path] = set()
    if code:
        found = {code.modules[key].file for key in code.imported}
        packages = {file.parent for file in found if file.name == "__init__.py"}
        # A package that holds the run is a whole project, with its data and all its results.
        found |= packages.difference(job.folder.path.parents)
        found = set(filter(Path.exists, found))
    for entry in filter(None, os.environ.get("GOSSIPLAB_MOUNT", "").split(os.pathsep)):
        if not (path := Path(entry).expanduser().resolve()).exists():
            raise InputError(f"GOSSIPLAB_MOUNT names {path}, which does not exist")
        found.add(path)
    return sorted(path for path in found if found.isdisjoint(path.parents))
