"""The tables that open a report: where each group ended, and what each target cost it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from gossiplab.report import numbers
from gossiplab.report.comparison import ABOVE_LOCAL, Comparison, problem
from gossiplab.report.numbers import MISSING, target_name
from gossiplab.report.parts import Section
from gossiplab.report.tables import Table
from gossiplab.results.curves import COSTS, Measure, crossings
from gossiplab.results.groups import Group, gather
from gossiplab.results.seeds import mean_and_margin

_FORMS: dict[str, Callable[[float, float], str]] = {
    "steps": numbers.count,
    "bytes": numbers.size,
    "seconds": numbers.duration,
}
_FINAL = (
    "accuracy_mean",
    "accuracy_spread",
    "accuracy_of_average",
    "val_accuracy",
    "bytes_sent",
    "train_seconds",
)
_MEASURES = {"nodes": "nodes' own", "average": "averaged"}

Estimate = tuple[float, float]
"""A mean over seeds, and half its 95% interval."""


@dataclass
class Reach:
    """What one target cost one group."""

    target: float
    counts: bool
    seeds: int
    """Finished or failed. A seed that diverged did not reach the target."""
    reached: dict[str, int]
    at_once: dict[str, bool]
    """Whether some seed was there at its first evaluation, so that the true cost may be far lower."""
    costs: dict[str, Estimate]
    ratio: float = math.nan
    bound: str = ""
    """`≤` or `≥` if one of the ratio's two costs is only an upper bound."""

    def cell(self, cost: str) -> str:
        if math.isnan(self.target):
            return MISSING
        if (reached := self.reached[cost]) < self.seeds:
            return f"{reached} of {self.seeds} seeds" if reached else "never"
        text = _FORMS[cost.removeprefix("first_")](*self.costs[cost])
        return "≤ " * self.at_once[cost] + text + " †" * (not self.counts)


def section(comparison: Comparison) -> Section | None:
    if not comparison.groups:
        return None
    reaches = {of: _reaches(comparison, of) for of in get_args(Measure)}
    tables = [_results(comparison, reaches["nodes"]), *_targets(comparison, reaches)]
    return Section("Results", tables)


def _estimates(rows: list[dict[str, Any]], keys: list[str]) -> dict[str, Estimate]:
    placement, margins = mean_and_margin(np.array([[row.get(key) for key in keys] for row in rows], float))
    return dict(zip(keys, zip(placement.tolist(), margins.tolist(), strict=True), strict=True))


def _columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {
        key + suffix: value
        for key, estimate in estimates.items()
        for suffix, value in zip(("", "_margin"), estimate, strict=True)
    }


def _reaches(comparison: Comparison, of: Measure) -> dict[Group, list[Reach]]:
    reaches: dict[Group, list[Reach]] = {}
    for group in comparison.groups:
        if not all(comparison.results.curve(run, of) for run in group.finished):
            continue
        curves = [
            comparison.results.curve(run, of) for run in group.runs if run.status in ("finished", "failed")
        ]
        for target in comparison.targets[group]:
            rows = [crossings(curve, target) for curve in curves]
            steps = {
                key: [row["first_" * key.startswith("first_") + "steps"] for row in rows] for key in rows[0]
            }
            firsts = [curve["step"][0] if curve else -1 for curve in curves]
            reach = Reach(
                target,
                comparison.counts(group, target),
                len(rows),
                {key: sum(not math.isnan(step) for step in steps[key]) for key in steps},
                {key: any(a == b for a, b in zip(steps[key], firsts, strict=True)) for key in steps},
                _estimates(rows, list(rows[0])),
            )
            reaches.setdefault(group, []).append(reach)
    ranked = [(group, reach) for group in reaches for reach in reaches[group] if reach.costs["bytes"][0] > 0]
    for rivals in gather(ranked, lambda entry: (problem(entry[0]), entry[1].target)).values():
        if len(rivals) > 1:
            _rank([reach for _, reach in rivals])
    return reaches


def _rank(rivals: list[Reach]) -> None:
    """Of two costs that are both upper bounds, the ratio could be anything, and none is given."""
    best = min(rivals, key=lambda reach: reach.costs["bytes"][0])
    for reach in rivals:
        above, below = (each.at_once["bytes"] and reach is not best for each in (reach, best))
        if reach.counts and not (above and below):
            reach.ratio = reach.costs["bytes"][0] / best.costs["bytes"][0]
            reach.bound = "≤" if above else "≥" if below else ""


def _results(comparison: Comparison, reaches: dict[Group, list[Reach]]) -> Table:
    by_place = list(zip(*reaches.values(), strict=True))
    names = [{target_name(reach.target) for reach in column} for column in by_place]
    has_ratio = [any(reach.ratio > 0 for reach in column) for column in by_place]
    has_validation = any("val_accuracy" in run.summary for run in comparison.results.finished)
    has_two_clocks = " " in comparison.clock(comparison.groups)
    cells, rows = [], []
    for group in comparison.results.groups:
        done, clock = len(group.finished), comparison.clock([group])
        shown = {
            "Group": group.name,
            "Seeds": f"{done}" + f" of {len(group.runs)}" * (done < len(group.runs)),
        }
        row: dict[str, Any] = {"group": group.name, "runs": len(group.runs), "finished": done, "clock": clock}
        cells.append(shown)
        rows.append(row)
        if not done:
            continue
        final = _estimates([run.summary for run in group.finished], list(_FINAL))
        row |= _columns(final)
        shown |= {
            "Nodes' own accuracy (%)": numbers.percent(*final["accuracy_mean"]),
            "Spread over nodes": "± " + numbers.percent(final["accuracy_spread"][0]),
            "Averaged model (%)": numbers.percent(*final["accuracy_of_average"]),
            **({"Validation (%)": numbers.percent(*final["val_accuracy"])} if has_validation else {}),
            "Sent in all": numbers.size(*final["bytes_sent"]),
            "Training time": numbers.duration(*final["train_seconds"]),
        }
        shown |= {"Clock": clock} if has_two_clocks else {}
        for reach, seen, ranked in zip(reaches[group], names, has_ratio, strict=True):
            if seen == {MISSING}:
                continue
            name = target_name(reach.target) if len(seen) == 1 else "target"
            if len(seen) > 1:
                shown["Target"], row["target"] = target_name(reach.target), reach.target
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
    yield (
        "Placement over seeds, ± half the 95% Student-t interval. "
        if several
        else "One seed, so no intervals. "
    ) + (
        "Spread over nodes is 1.96·σ/√n of the nodes' test accuracies, in points; it does not compare methods. "
        f"Times are on the {comparison.clock(comparison.groups)} clock."
    )
    points = f"{100 * ABOVE_LOCAL:g} points above local"
    aimed = [reach for reach in reaches if not math.isnan(reach.target)]
    if aimed:
        yield (
            "Costs to a target run until the mean accuracy of the nodes' own models reaches it and stays there. "
            + "Choose another with --target." * comparison.targets_are_default
        ).rstrip()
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
                    {"Group": group.name, "Model": _MEASURES[of], "Target": target_name(reach.target)}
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
