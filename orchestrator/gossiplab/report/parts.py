"""What a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gossiplab.report.tables import Table

Spec = dict[str, Any]
"""Vega-Lite, as plain data."""


@dataclass
class Figure:
    name: str
    """The name of its file."""
    spec: Spec


@dataclass
class View:
    """Figures that are shown together. Of several views, the reader picks one from a list."""

    name: str
    figures: Sequence[Figure]


@dataclass
class Section:
    title: str
    tables: Sequence[Table] = ()
    views: Sequence[View] = ()
    notes: Sequence[str] = ()
