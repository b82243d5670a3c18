"""The exact version of gossiplab."""

import hashlib
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import gossiplab_node

_PACKAGES = (Path(__file__).parent, Path(gossiplab_node.__file__).parent)


@cache
def exact_version() -> str:
    """Such as `0.1.0+ge16885f01234` in a checkout, and with a hash of the source if that is edited or installed."""
    with suppress(OSError, subprocess.CalledProcessError):
        _git("ls-files", "--error-unmatch", __file__)  # or the checkout is another project's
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
