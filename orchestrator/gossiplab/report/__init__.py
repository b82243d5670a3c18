"""The report of a run, a sweep or several of them. docs/results.md describes it."""

from collections.abc import Sequence
from pathlib import Path

PAGE = "report.html"
"""Its name in a run or sweep folder."""


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Writes one self-contained HTML file, atomically."""
    from gossiplab.report.document import Report

    Report(folders).write_page(out)
