"""Markdown tables of figures over seeds, for the scripts beside this file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gossiplab.report import numbers
from gossiplab.results.seeds import mean_and_margin


def show(title: str, rows: Iterable[dict[str, str]]) -> None:
    table = pd.DataFrame(rows).fillna(numbers.MISSING)
    if len(table):
        lines = [table.columns, ["---"] * len(table.columns), *table.to_numpy()]
        print(f"{title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def estimate(values: Iterable[float]) -> tuple[float, float]:
    mean, margin = mean_and_margin(list(values))
    return float(mean), float(margin)


def mean_ratio(ratios: "pd.Series[float]") -> str:
    """The geometric mean of the seeds' ratios, with the 95% Student-t interval of their logarithms."""
    if ratios.isna().any():
        return numbers.MISSING
    mean, margin = estimate(np.log(ratios))
    middle, low, high = (f"{float(f'{x:.2g}'):,g}" for x in np.exp([mean, mean - margin, mean + margin]))
    return middle if low == high else f"{middle} ({low} to {high})"  # both are nan for one seed
