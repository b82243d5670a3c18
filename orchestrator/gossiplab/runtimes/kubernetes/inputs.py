"""What travels to a run's pods: gossiplab's code in a ConfigMap, and all else through the store."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from gossiplab.runtimes.containers import node_package
from gossiplab.runtimes.runtime import Job
from gossiplab.runtimes.user_files import user_files
from gossiplab_node.contract.store_layout import DATA, FILES, RUN, is_result
from gossiplab_node.sync.folder import LocalFolder


class Inputs:
    def __init__(self, job: Job) -> None:
        self.mounts = {f"{FILES}/{n}": path for n, path in enumerate(user_files(job))}
        """Pods see each of the user's files and folders at its own path."""
        own = dict(file for name, path in self.mounts.items() for file in _files(name, path))
        results = filter(is_result, LocalFolder(job.folder.path).list())
        self.uploads = {
            **dict(_files(DATA, job.data)),
            **own,
            **{f"{RUN}/{name}": job.folder.path / name for name in results},
        }
        """By their names in the store."""

    def archive(self) -> bytes:
        """It holds gossiplab's own code, so that pods run this very version whatever the image's age."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, code in node_package():
                archive.writestr(name, code)
        return content.getvalue()


def _files(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.relative_to(path).parts:
            yield (name / file.relative_to(path)).as_posix(), file
