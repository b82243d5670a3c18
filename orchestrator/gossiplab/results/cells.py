"""Chooses among a study's cells. Only accuracy on validation data ever decides."""

from collections.abc import Mapping, Sequence

import pandas as pd

from gossiplab_node.config.pruning import BudgetConfig, Cell

# For each key of `pruning.budget`: its column of pruning.csv, and that column's units in one of its own.
COSTS = {
    "latency": ("latency_ms", 1000),
    "batch_latency": ("batch_latency_ms", 1000),
    "memory": ("memory_bytes", 1),
    "file_size": ("file_bytes", 1),
}


def by_cell(rows: pd.DataFrame) -> pd.DataFrame:
    """The figures of pruning.csv, indexed by the name of their cell."""
    names = [Cell(*cell).name for cell in rows[list(Cell._fields)].itertuples(index=False)]
    return rows.drop(columns=["node", *Cell._fields]).set_axis(names)


def limits_of(budget: BudgetConfig) -> dict[str, float]:
    """By column."""
    return {COSTS[key][0]: COSTS[key][1] * limit for key, limit in budget if limit is not None}


def best_cell(means: pd.DataFrame, limits: Mapping[str, float]) -> str | None:
    """The most accurate cell within the limits; of equals, the one with the smallest file."""
    for column, limit in limits.items():
        means = means[means[column] <= limit]
    ranked = means.sort_values(["val_accuracy", "file_bytes"], ascending=[False, True], kind="stable")
    return str(ranked.index[0]) if len(ranked) else None


def frontier(means: pd.DataFrame, cost: str) -> Sequence[str]:
    """The cells that are more accurate than every cheaper one, from the cheapest on."""
    accuracy = means.sort_values([cost, "val_accuracy"], ascending=[True, False], kind="stable").val_accuracy
    return list(accuracy.index[accuracy > accuracy.cummax().shift(fill_value=-1)])
