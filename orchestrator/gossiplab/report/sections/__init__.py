"""A report's sections, in order. Each is a function of the comparison, and gives None if it has nothing to say."""

from collections.abc import Callable

from gossiplab.report.comparison import Comparison
from gossiplab.report.parts import Section
from gossiplab.report.sections import answer, faults, learning, nodes, runs

SECTIONS: tuple[Callable[[Comparison], Section | None], ...] = (
    answer.section,
    runs.unfinished,
    learning.section,
    faults.section,
    nodes.section,
    runs.section,
)
