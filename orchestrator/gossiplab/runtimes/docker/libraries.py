"""The libraries that a worker needs, as they are installed in this environment."""

import importlib.util
import os
from collections.abc import Iterator
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gossiplab.paths import SHIPPED
from gossiplab_node.errors import InputError

# torch loads this GPU compiler only if it is installed.
GPU_ONLY = {"triton"}


class Libraries:
    """images/requirements.txt, the names in GOSSIPLAB_IMAGE_PACKAGES, and all that those depend on."""

    def __init__(self, *, gpu: bool) -> None:
        lines = (SHIPPED / "images" / "requirements.txt").read_text(encoding="utf-8").splitlines()
        names = [line for line in lines if not line.startswith("#")]
        names += os.environ.get("GOSSIPLAB_IMAGE_PACKAGES", "").replace(",", " ").split()
        try:
            self._wanted = [Requirement(name) for name in names]
            self._installed = _with_dependencies(self._wanted, leave_out=set() if gpu else GPU_ONLY)
        except InvalidRequirement as error:
            raise InputError(f"GOSSIPLAB_IMAGE_PACKAGES must hold package names: {error}") from None
        except PackageNotFoundError as error:
            raise InputError(f"the image needs {error.name}, which is not installed here") from None

    @property
    def versions(self) -> dict[str, str]:
        return {name: self._installed[name].version for name in sorted(self._installed)}

    @property
    def requirements(self) -> str:
        """For pip. Without build tags such as `+cpu`, since the index decides which build there is."""
        versions = self.versions
        names = sorted({canonicalize_name(wanted.name) for wanted in self._wanted})
        return "".join(f"{name}=={Version(versions[name]).public}\n" for name in names)

    @property
    def self_contained(self) -> bool:
        """Whether all came from wheels. Conda's and a system's packages link to libraries elsewhere."""
        installers = {(found.read_text("INSTALLER") or "").strip() for found in self._installed.values()}
        return installers <= {"pip", "uv"}

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each file's name below site-packages, and where it is."""
        for found in self._installed.values():
            for name in found.files or ():
                if ".." in name.parts or name.suffix == ".pyc":
                    continue
                path = Path(str(found.locate_file(name)))
                yield name.as_posix(), path
                if name.suffix == ".py" and (code := Path(importlib.util.cache_from_source(path))).is_file():
                    yield (name.parent / "__pycache__" / code.name).as_posix(), code


def _with_dependencies(wanted: list[Requirement], leave_out: set[str]) -> dict[str, Distribution]:
    installed: dict[str, Distribution] = {}
    seen: set[tuple[str, str]] = set()
    waiting = list(wanted)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if name in leave_out or (name, extra) in seen:
                continue
            seen.add((name, extra))
            installed[name] = distribution(name)
            needs = map(Requirement, installed[name].requires or ())
            waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return installed
