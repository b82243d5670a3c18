"""A table, as CSV, LaTeX and plain text. In each, text from a user stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "–": "--", "…": r"\ldots{}", "†": r"\dag{}"}
    | {"≤": r"$\leq$", "≥": r"$\geq$"}
    | {"γ": r"$\gamma$", "η": r"$\eta$", "α": r"$\alpha$", "β": r"$\beta$"}
)


@dataclass
class Table:
    name: str
    """The name of its files."""
    cells: pd.DataFrame
    """The text that is shown."""
    numbers: pd.DataFrame | None = None
    """What goes into the CSV file, unrounded; by default the cells."""
    notes: Sequence[str] = ()
    text_columns: int = 1
    """This many columns are aligned to the left."""
    title: str = ""
    """With a title, the page shows the table folded."""

    def rows(self) -> list[list[str]]:
        """The header and the cells, each on one line."""
        rows = [self.cells.columns, *self.cells.fillna("").to_numpy()]
        return [[re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(cell)) for cell in row] for row in rows]


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""

    def as_text(value: Any) -> Any:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)  # a count, in a column that a gap has turned to floats
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    rows = [[as_text(value) for value in row] for row in frame.astype(object).to_numpy()]
    safe = pd.DataFrame(rows, columns=[as_text(column) for column in frame.columns], dtype=object)
    return safe.to_csv(index=False, lineterminator="\r\n")


def to_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    header, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in table.rows())
    columns = "".join("l" if at < table.text_columns else "r" for at in range(len(table.cells.columns)))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    notes = [f"% {' '.join(note.split())}" for note in table.notes]
    return "\n".join([*notes, *lines, r"\end{tabular}", ""])


def to_text(table: Table) -> str:
    rows = table.rows()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < table.text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
