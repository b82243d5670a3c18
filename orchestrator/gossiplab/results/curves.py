"""A run's figures at each evaluation, and what it took to reach a target."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gossiplab.results.folders import Run
from gossiplab_node.contract.objective import ACCURACY, Objective
from gossiplab_node.errors import InputError

Measure = Literal["nodes", "average"]
Curve = dict[str, NDArray[np.float64]]
"""Holds `step`, `bytes_sent`, `seconds`, `loss` and the objective's column, and for the nodes also `spread`."""

COSTS = {"steps": "step", "bytes": "bytes_sent", "seconds": "seconds"}
ROUNDING = 1e-9
"""A mean that is 88% on paper can fall short of 0.88 by this share in floating point."""


def read_curve(run: Run, of: Measure) -> Curve | None:
    """Reads a finished run's curve. Returns None for an averaged model that the run did not evaluate."""
    score = run.objective.column
    columns = ["step", "bytes_sent", "seconds", "loss", score]
    table, nodes = ("metrics", run.config["nodes"]) if of == "nodes" else ("average", 1)
    frame = run.read(table, usecols=columns, dtype=float)
    if frame is None and of == "average":
        return None
    steps, at, counts = np.unique(
        [] if frame is None else frame.step, return_inverse=True, return_counts=True
    )
    if frame is None or frame.empty or steps[-1] != run.summary["steps"] or (counts != nodes).any():
        raise InputError(f"{run.path / table}.csv is missing or incomplete, though the run finished")
    sums = {column: np.bincount(at, frame[column]).astype(float) for column in columns}
    curve = {column: total if column == "bytes_sent" else total / nodes for column, total in sums.items()}
    if of == "nodes":
        variance = np.bincount(at, (frame[score] - curve[score][at]) ** 2) / nodes
        curve["spread"] = 1.96 * np.sqrt(variance / nodes)
    return curve


def crossings(curve: Curve | None, target: float, objective: Objective = ACCURACY) -> dict[str, float]:
    """The costs at the evaluation from which the target holds to the end, and at the first that meets it."""
    leads = objective.sign * (curve[objective.column] - target) if curve else np.zeros(0)
    met = leads >= -ROUNDING * abs(target)
    held = np.logical_and.accumulate(met[::-1])[::-1]
    return {
        prefix + cost: float(curve[column][reached.argmax()]) if curve and reached.any() else np.nan
        for prefix, reached in (("", held), ("first_", met))
        for cost, column in COSTS.items()
    }
