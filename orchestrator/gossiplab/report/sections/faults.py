"""Planned faults: a table of them, and the spans that figures shade."""

from collections.abc import Sequence

import pandas as pd

from gossiplab.report.charts import Span
from gossiplab.report.comparison import Comparison
from gossiplab.report.page import Section
from gossiplab.report.tables import Table
from gossiplab.results.groups import Group

_TEXTS = {
    "leave": "node {node} away",
    "straggle": "node {node} slow",
    "cut": "link {link[0]}–{link[1]} cut",
}


def _faults(group: Group) -> list[tuple[int, int, str]]:
    run = group.finished[0]
    steps = run.summary["steps"]
    return [
        (fault.get("start", 1), min(steps, fault.get("end") or steps), _TEXTS[fault["name"]].format(**fault))
        for fault in run.config.get("faults") or ()
        if fault.get("start", 1) < steps
    ]


def spans(groups: Sequence[Group]) -> list[Span]:
    """A fault that all the groups have is given once."""
    faults = {group: _faults(group) for group in groups}
    shared = set.intersection(*map(set, faults.values()))
    own = [Span(*fault, group.name) for group in groups for fault in faults[group] if fault not in shared]
    return [Span(*fault) for fault in sorted(shared)] + own


def section(comparison: Comparison) -> Section | None:
    rows = [
        {"Group": span.line or "all", "Fault": span.text, "From step": span.start, "Until step": span.end}
        for span in spans(comparison.groups)
    ]
    return Section("Planned faults", [Table("faults", pd.DataFrame(rows), text_columns=2)]) if rows else None
