"""Builds a report, and writes it as a page, as figures and as tables."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gossiplab.paths import expanded
from gossiplab.report.charts import THEME
from gossiplab.report.comparison import Comparison
from gossiplab.report.graph import write_figure
from gossiplab.report.page import Figure, render_page
from gossiplab.report.sections import answer, faults, learning, nodes, pruning, runs
from gossiplab.report.tables import to_csv, to_latex
from gossiplab.results import load
from gossiplab_node.files import write_atomically

_SECTIONS = (
    pruning.choice,
    answer.section,
    runs.unfinished,
    pruning.cells,
    learning.section,
    faults.section,
    nodes.section,
    runs.section,
)


class Report:
    """The report of some run and sweep folders. `targets` are values of their objective, such as `88%`."""

    def __init__(self, folders: Sequence[Path], targets: Sequence[float | str] = ()) -> None:
        results = load(*folders)
        comparison = Comparison(results, targets)
        builders = _SECTIONS if results.finished else (runs.unfinished, runs.section)
        self.sections = list(filter(None, (build(comparison) for build in builders)))
        self.tables = [table for section in self.sections for table in section.tables]
        paths = [expanded(folder).resolve() for folder in folders]
        if len(paths) <= 3:
            self.title = ", ".join(path.name for path in paths)
        else:
            self.title = paths[0].parent.name if len({path.parent for path in paths}) == 1 else "Comparison"
        extent = f"{len(results):,} runs" if len(results) > 1 else "1 run"
        if len(results.groups) > 1:
            extent += f" in {len(results.groups):,} groups"
        if len(results.finished) < len(results):
            extent += f", {len(results) - len(results.finished):,} not finished"
        self.subtitle = " · ".join([extent, *comparison.shared_facts()])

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
        """Writes a file for each figure. The format is `pdf`, `svg` or `png`."""
        for figure in self.figures():
            write_figure(figure.spec | {"config": THEME}, folder / f"{figure.name}.{format}")

    def write_tables(self, folder: Path) -> None:
        for table in self.tables:
            numbers = table.cells if table.numbers is None else table.numbers
            write_atomically(folder / f"{table.name}.csv", to_csv(numbers))
            write_atomically(folder / f"{table.name}.tex", to_latex(table))
