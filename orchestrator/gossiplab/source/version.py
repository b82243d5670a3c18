"""The exact version of gossiplab."""

import hashlib
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import gossiplab_node

_PACKAGES = (Path(__file__).parents[1], Path(gossiplab_node.__file__).parent)


@cache
def exact_version() -> str:
    """Returns the version with its commit, as in `0.1.0+ge16885f01234`.

    A hash of the source follows if the checkout has edits, and stands in the commit's place if there is no checkout.
    """
    with suppress(OSError, subprocess.CalledProcessError):
        _git("ls-files", "--error-unmatch", __file__)  # This fails inside another project's checkout.
        commit = _git("rev-parse", "--short=12", "HEAD")
        is_dirty = _git("--no-optional-locks", "status", "--porcelain", "--", *map(str, _PACKAGES))
        edits = f".dirty.{source_digest()}" if is_dirty else ""
        return f"{version('gossiplab')}+g{commit}{edits}"
    return f"{version('gossiplab')}+source.{source_digest()}"


@cache
def source_digest() -> str:
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for file in sorted(package.rglob("*.py")):
            digest.update(bytes(file.relative_to(package.parent)) + file.read_bytes())
    return digest.hexdigest()[:12]


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=_PACKAGES[0], capture_output=True, text=True, check=True)
    return done.stdout.strip()
