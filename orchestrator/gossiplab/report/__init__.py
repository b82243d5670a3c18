"""The report of a run, a sweep or several of them. docs/reports.md describes it."""

from collections.abc import Sequence
from pathlib import Path


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Writes one self-contained HTML file, atomically."""
    from gossiplab.report.document import Report

    Report(folders).write_page(out)
