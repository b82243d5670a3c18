"""Finds the files that travel with the package: configs, topologies, monitoring and the Docker files."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = _PACKAGE / "shipped_files"

# A wheel carries copies of what a checkout has at its top level, under the same names.
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1]
