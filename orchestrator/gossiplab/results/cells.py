"""Chooses among a study's cells. Only the objective on validation data ever decides."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from gossiplab_node.config.pruning import BudgetConfig, Cell
from gossiplab_node.contract.objective import Objective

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
    """The most that the budget allows in each column of pruning.csv that it limits."""
    return {COSTS[key][0]: COSTS[key][1] * limit for key, limit in budget if limit is not None}


def best_cell(means: pd.DataFrame, objective: Objective, limits: Mapping[str, float]) -> str | None:
    """The cell within the limits that is best on validation data; of equals, the one with the smallest file."""
    for column, limit in limits.items():
        means = means[means[column] <= limit]
    best = frontier(means, objective, "file_bytes")
    return best[-1] if best else None


def frontier(means: pd.DataFrame, objective: Objective, cost: str) -> Sequence[str]:
    """The cells that are better on validation data than every cheaper one, from the cheapest on."""
    scored = means.assign(score=objective.sign * means[objective.validation_column]).dropna(subset="score")
    scores = scored.sort_values([cost, "score"], ascending=[True, False], kind="stable")["score"]
    return list(scores.index[scores > scores.cummax().shift(fill_value=-math.inf)])
