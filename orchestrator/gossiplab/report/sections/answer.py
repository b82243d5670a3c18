"""The tables that open a report: where each group ended, and what each target cost it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from gossiplab.report import numbers
from gossiplab.report.comparison import BEYOND_LOCAL, Comparison, problem
from gossiplab.report.numbers import MISSING, target_name
from gossiplab.report.page import Section
from gossiplab.report.tables import Table
from gossiplab.results.curves import COSTS, Measure, crossings
from gossiplab.results.groups import Group, gather
from gossiplab.results.seeds import mean_and_margin

_FORMS: dict[str, Callable[[float, float], str]] = {
    "steps": numbers.count,
    "bytes": numbers.size,
    "seconds": numbers.duration,
}
_MEASURES = {"nodes": "nodes' own", "average": "averaged"}

Estimate = tuple[float, float]
"""A mean over seeds, and half its 95% interval."""


@dataclass
class Reach:
    """What one target cost one group."""

    target: float
    name: str
    """The target as it is shown."""
    counts: bool
    """Whether the target is hard enough to rank methods by."""
    seeds: int
    """How many seeds finished or failed. A seed that diverged did not reach the target."""
    reached: dict[str, int]
    """For each cost, how many seeds have it."""
    at_once: dict[str, bool]
    """Whether some seed was there at its first evaluation, so that the true cost may be far lower."""
    costs: dict[str, Estimate]
    ratio: float = math.nan
    bound: str = ""
    """`≤` or `≥` if one of the ratio's two costs is only an upper bound."""

    def cell(self, cost: str) -> str:
        if math.isnan(self.target):
            return MISSING
        if self.reached[cost] < self.seeds:
            return f"{self.reached[cost]} of {self.seeds} seeds" if self.reached[cost] else "never"
        text = _FORMS[cost.removeprefix("first_")](*self.costs[cost])
        text = f"≤ {text}" if self.at_once[cost] else text
        return text if self.counts else f"{text} †"


def section(comparison: Comparison) -> Section:
    reaches = {of: _reaches(comparison, of) for of in get_args(Measure)}
    tables = [_results(comparison, reaches["nodes"]), *_targets(comparison, reaches)]
    return Section("Results", tables)


def _estimates(rows: list[dict[str, Any]], keys: list[str]) -> dict[str, Estimate]:
    means, margins = mean_and_margin(np.array([[row.get(key) for key in keys] for row in rows], float))
    return dict(zip(keys, zip(means.tolist(), margins.tolist(), strict=True), strict=True))


def _columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    """The estimates as columns of a CSV file."""
    columns: dict[str, float] = {}
    for key, (mean, margin) in estimates.items():
        columns |= {key: mean, f"{key}_margin": margin}
    return columns


def _reach(comparison: Comparison, group: Group, of: Measure, target: float) -> Reach:
    runs = [run for run in group.runs if run.status in ("finished", "failed")]
    curves = [comparison.results.curve(run, of) for run in runs]
    rows = [crossings(curve, target, comparison.objective) for curve in curves]
    first_steps = [curve["step"][0] if curve else None for curve in curves]
    reached, at_once = {}, {}
    for cost in rows[0]:
        steps = [row["first_steps" if cost.startswith("first_") else "steps"] for row in rows]
        reached[cost] = sum(not math.isnan(step) for step in steps)
        at_once[cost] = any(step == first for step, first in zip(steps, first_steps, strict=True))
    name, counts = target_name(comparison.objective, target), comparison.counts(group, target)
    return Reach(target, name, counts, len(rows), reached, at_once, _estimates(rows, list(rows[0])))


def _reaches(comparison: Comparison, of: Measure) -> dict[Group, list[Reach]]:
    reaches = {
        group: [_reach(comparison, group, of, target) for target in comparison.targets[group]]
        for group in comparison.groups
        if all(comparison.results.curve(run, of) for run in group.finished)
    }
    ranked = [(group, reach) for group in reaches for reach in reaches[group] if reach.costs["bytes"][0] > 0]
    for rivals in gather(ranked, lambda entry: (problem(entry[0]), entry[1].target)).values():
        if len(rivals) > 1:
            _rank([reach for _, reach in rivals])
    return reaches


def _rank(rivals: list[Reach]) -> None:
    """Gives each its ratio to the fewest bytes, unless both are upper bounds, whose ratio could be anything."""
    best = min(rivals, key=lambda reach: reach.costs["bytes"][0])
    for reach in rivals:
        above, below = (each.at_once["bytes"] and reach is not best for each in (reach, best))
        if reach.counts and not (above and below):
            reach.ratio = reach.costs["bytes"][0] / best.costs["bytes"][0]
            reach.bound = "≤" if above else "≥" if below else ""


def _results(comparison: Comparison, reaches: dict[Group, list[Reach]]) -> Table:
    by_place = list(zip(*reaches.values(), strict=True))
    names = [{reach.name for reach in column} for column in by_place]
    has_ratio = [any(reach.ratio > 0 for reach in column) for column in by_place]
    objective = comparison.objective
    own, spread, average = (f"{objective.column}_{key}" for key in ("mean", "spread", "of_average"))
    validation = objective.validation_column
    has_validation = any(validation in run.summary for run in comparison.results.finished)
    has_two_clocks = " " in comparison.clock(comparison.groups)
    cells, rows = [], []
    for group in comparison.results.groups:
        done, clock = len(group.finished), comparison.clock([group])
        seeds = f"{done} of {len(group.runs)}" if done < len(group.runs) else f"{done}"
        shown = {"Group": group.name, "Seeds": seeds}
        row: dict[str, Any] = {"group": group.name, "runs": len(group.runs), "finished": done, "clock": clock}
        cells.append(shown)
        rows.append(row)
        if not done:
            continue
        keys = [own, spread, average, validation, "bytes_sent", "train_seconds"]
        final = _estimates([run.summary for run in group.finished], keys)
        row |= _columns(final)
        shown[f"Nodes' own {objective.label}"] = numbers.score(objective, *final[own])
        digits = numbers.decimals(objective, final[own][0])
        shown["Spread over nodes"] = f"± {objective.scale * final[spread][0]:,.{digits}f}"
        shown[f"Averaged model ({objective.unit})"] = numbers.score(objective, *final[average])
        if has_validation:
            shown[f"Validation ({objective.unit})"] = numbers.score(objective, *final[validation])
        shown["Sent in all"] = numbers.size(*final["bytes_sent"])
        shown["Training time"] = numbers.duration(*final["train_seconds"])
        if has_two_clocks:
            shown["Clock"] = clock
        for reach, seen, ranked in zip(reaches[group], names, has_ratio, strict=True):
            if seen == {MISSING}:
                continue
            name = reach.name if len(seen) == 1 else "target"
            if len(seen) > 1:
                shown["Target"], row["target"] = reach.name, reach.target
            shown[f"Bytes to {name}"] = reach.cell("bytes")
            if ranked:
                shown[f"Ratio at {name}"] = f"{reach.bound} {numbers.with_margin(reach.ratio)}".lstrip()
                row |= {f"ratio_at_{name}": reach.ratio, f"ratio_at_{name}_bound": reach.bound}
            shown[f"Time to {name}"] = reach.cell("seconds")
            row |= {f"reached_{name}": reach.reached["bytes"], f"at_once_{name}": reach.at_once["bytes"]}
            row |= _columns({f"{cost}_to_{name}": reach.costs[cost] for cost in COSTS})
    every = [reach for column in by_place for reach in column]
    notes = list(_notes(comparison, every))
    return Table("results", pd.DataFrame(cells).fillna(MISSING), pd.DataFrame(rows), notes)


def _notes(comparison: Comparison, reaches: list[Reach]) -> Iterator[str]:
    several = any(len(group.finished) > 1 for group in comparison.groups)
    seeds = "Means over seeds, ± half the 95% Student-t interval" if several else "One seed, so no intervals"
    objective = comparison.objective
    plural, unit = re.sub("y$", "ies", objective.name), ", in points" if objective.is_share else ""
    yield (
        f"{seeds}. Spread over nodes is 1.96·σ/√n of the nodes' test {plural}{unit}; it does not compare methods. "
        f"Times are on the {comparison.clock(comparison.groups)} clock."
    )
    lead = f"{100 * BEYOND_LOCAL:g}{' points' if objective.is_share else '%'}"
    points = f"{lead} {'above' if objective.higher_is_better else 'below'} local"
    aimed = [reach for reach in reaches if not math.isnan(reach.target)]
    if aimed:
        yield (
            f"Costs to a target run until the mean {objective.name} of the nodes' own models reaches it and "
            f"stays there.{' Choose another with --target.' if comparison.targets_are_default else ''}"
        )
    if any(reach.ratio > 0 for reach in aimed):
        yield "Ratio: bytes to the target over the fewest that any group needs on the same data, model and nodes."
    if len(aimed) < len(reaches):
        yield f"No default target where no group ends {points}: talking gains too little there."
    if any(reach.at_once["bytes"] and reach.reached["bytes"] == reach.seeds for reach in aimed):
        yield (
            "≤ Reached by the first evaluation, so a ratio with this cost is only a bound too. "
            "A smaller train.eval_every would show the true cost."
        )
    if not all(reach.counts for reach in aimed):
        yield f"† The target is less than {points}, so it does not rank methods."
    if any(0 < reach.reached["bytes"] < reach.seeds for reach in aimed):
        yield "Where some seeds miss a target or fail, no mean is given: that of the others would flatter."
    if any("train.eval_samples" in group.settings for group in comparison.groups):
        yield "With train.eval_samples, all evaluations but the last use a sample of the test set."
    placement = "hardware", "runtime", "workers"
    machines = {str([run.summary.get(key) for key in placement]) for run in comparison.results.finished}
    if len(machines) > 1:
        yield "The runs differ in hardware, runtime or workers, which changes their times."


def _targets(comparison: Comparison, reaches: dict[Measure, dict[Group, list[Reach]]]) -> Iterator[Table]:
    cells, rows = [], []
    headers = {"steps": "Steps", "bytes": "Bytes", "seconds": "Time"}
    headers |= {f"first_{cost}": f"{header} at first crossing" for cost, header in headers.items()}
    for of, groups in reaches.items():
        for group, own in groups.items():
            for reach in (reach for reach in own if not math.isnan(reach.target)):
                cells.append(
                    {"Group": group.name, "Model": _MEASURES[of], "Target": reach.name}
                    | {header: reach.cell(cost) for cost, header in headers.items()}
                )
                rows.append(
                    {"group": group.name, "of": of, "target": reach.target, "counts": reach.counts}
                    | {"seeds": reach.seeds, "reached": reach.reached["bytes"]}
                    | {"at_once": reach.at_once["bytes"], "clock": comparison.clock([group])}
                    | _columns(reach.costs)
                )
    if cells:
        title = "Steps, first crossings and the averaged model"
        yield Table("targets", pd.DataFrame(cells), pd.DataFrame(rows), text_columns=2, title=title)
