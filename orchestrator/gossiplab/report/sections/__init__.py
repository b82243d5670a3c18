"""A report's sections, in order. Each is a function of the comparison, and gives None if it has nothing to say."""

from collections.abc import Callable

from gossiplab.report.comparison import Comparison
from gossiplab.report.parts import Section
from gossiplab.report.sections import answer, faults, learning, nodes, pruning, runs

SECTIONS: tuple[Callable[[Comparison], Section | None], ...] = (
    pruning.choice,
    answer.section,
    runs.unfinished,
    pruning.cells,
    learning.section,
    faults.section,
    nodes.section,
    runs.section,
)
