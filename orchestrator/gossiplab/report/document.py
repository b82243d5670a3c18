"""Builds a report, and writes it as a page, as figures and as tables."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gossiplab.paths import expanded
from gossiplab.report.charts import THEME
from gossiplab.report.comparison import Comparison
from gossiplab.report.graph import write_figure
from gossiplab.report.page import render_page
from gossiplab.report.parts import Figure
from gossiplab.report.sections import SECTIONS
from gossiplab.report.tables import Table, to_csv, to_latex
from gossiplab.results import load
from gossiplab_node.files import write_atomically


class Report:
    def __init__(self, folders: Sequence[Path], targets: Sequence[float] = ()) -> None:
        comparison = Comparison(results := load(*folders), targets)
        self.sections = [section for build in SECTIONS if (section := build(comparison))]
        self.tables: list[Table] = [table for section in self.sections for table in section.tables]
        paths = [expanded(folder).resolve() for folder in folders]
        if len(paths) <= 3:
            self.title = ", ".join(path.name for path in paths)
        else:
            self.title = paths[0].parent.name if len({path.parent for path in paths}) == 1 else "Comparison"
        unfinished = len(results) - len(results.finished)
        self.subtitle = (
            f"{len(results):,} run{'s' * (len(results) > 1)}"
            + f" in {len(results.groups):,} groups" * (len(results.groups) > 1)
            + f", {unfinished:,} not finished" * (unfinished > 0)
            + "".join(f" · {fact}" for fact in comparison.shared_facts())
        )

    def figures(self) -> Iterator[Figure]:
        """Every figure, under a name that is its own and safe for a file."""
        for section in self.sections:
            for number, view in enumerate(section.views, 1):
                name = re.sub(r"[^a-z0-9]+", "-", view.name.lower())[:60].strip("-")
                suffix = f"-{number}-{name}".rstrip("-") if len(section.views) > 1 else ""
                yield from (Figure(figure.name + suffix, figure.spec) for figure in view.figures)

    def write_page(self, out: Path) -> None:
        write_atomically(out, render_page(self.title, self.subtitle, self.sections))

    def write_figures(self, folder: Path, format: str) -> None:
        """As `pdf`, `svg` or `png`."""
        for figure in self.figures():
            write_figure(figure.spec | {"config": THEME}, folder / f"{figure.name}.{format}")

    def write_tables(self, folder: Path) -> None:
        for table in self.tables:
            numbers = table.cells if table.numbers is None else table.numbers
            write_atomically(folder / f"{table.name}.csv", to_csv(numbers))
            write_atomically(folder / f"{table.name}.tex", to_latex(table))
