"""A run's figures at each evaluation, and what it took to reach an accuracy."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gossiplab.results.folders import Run
from gossiplab_node.errors import InputError

Measure = Literal["nodes", "average"]
Curve = dict[str, NDArray[np.float64]]
"""`step`, `bytes_sent`, `seconds`, `accuracy` and `loss`; for the nodes' own models also `spread`."""

COSTS = {"steps": "step", "bytes": "bytes_sent", "seconds": "seconds"}
ROUNDING = 1e-9
"""A mean that is 88% on paper can fall short of 0.88 by this in floating point."""

_COLUMNS = ["step", "bytes_sent", "seconds", "accuracy", "loss"]


def read_curve(run: Run, of: Measure) -> Curve | None:
    """Of a finished run. None if it did not evaluate the averaged model."""
    table = "metrics" if of == "nodes" else "average"
    frame = run.read(table, usecols=_COLUMNS, dtype=float)
    if frame is None and of == "average":
        return None
    nodes = run.config["nodes"] if of == "nodes" else 1
    if frame is not None:
        rows = {column: frame[column].to_numpy() for column in _COLUMNS}
        steps, at, counts = np.unique(rows["step"], return_inverse=True, return_counts=True)
    if frame is None or frame.empty or steps[-1] != run.summary["steps"] or (counts != nodes).any():
        raise InputError(f"{run.path / table}.csv is missing or incomplete, though the run finished")
    curve = {column: np.bincount(at, values).astype(float) for column, values in rows.items()}
    curve |= {column: curve[column] / nodes for column in _COLUMNS if column != "bytes_sent"}
    if of == "nodes":
        variance = np.bincount(at, (rows["accuracy"] - curve["accuracy"][at]) ** 2) / nodes
        curve["spread"] = 1.96 * np.sqrt(variance / nodes)
    return curve


def crossings(curve: Curve | None, accuracy: float) -> dict[str, float]:
    """The costs at the evaluation from which `accuracy` holds to the end, and at the first that has it."""
    above = curve["accuracy"] >= accuracy - ROUNDING if curve else np.zeros(0, bool)
    held = np.logical_and.accumulate(above[::-1])[::-1]
    return {
        prefix + cost: float(curve[column][reached.argmax()]) if curve and reached.any() else np.nan
        for prefix, reached in (("", held), ("first_", above))
        for cost, column in COSTS.items()
    }
