"""The objective against steps, bytes and time, and the training loss."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gossiplab.report.charts import COLOURS, Axis, Line, Span, line_chart
from gossiplab.report.comparison import Comparison, problem
from gossiplab.report.numbers import target_name
from gossiplab.report.page import Figure, Section, View
from gossiplab.report.sections.faults import spans
from gossiplab.results.curves import Measure
from gossiplab.results.groups import Group, gather
from gossiplab.results.seeds import Band, band

POINTS = 10_000
"""How many points all the curves of one kind share in a report. A curve keeps between 40 and 400."""

_SUBJECTS: dict[Measure, str] = {"nodes": "Nodes' own models", "average": "Averaged model"}
_STEPS = Axis("Steps of each node", zero=True)
_AGAINST = {"step": "steps", "bytes_sent": "bytes", "seconds": "time"}


def section(comparison: Comparison) -> Section:
    views = [View(_name(part), list(_figures(comparison, part))) for part in _panels(comparison.groups)]
    return Section("Learning", views=views)


def _panels(groups: list[Group]) -> Iterator[list[Group]]:
    """Splits the groups so that a figure has a colour for each. Those on one problem stay with its `local`."""
    if len(groups) <= len(COLOURS):
        yield groups
        return
    problems = list(gather(groups, problem).values())
    for rivals in problems if len(groups) >= 2 * len(problems) else [groups]:
        alone = [group for group in rivals if group.is_local]
        baseline = alone if len(alone) == 1 else []
        others = [group for group in rivals if group not in baseline]
        panels = math.ceil(len(others) / (len(COLOURS) - len(baseline))) or 1
        size = math.ceil(len(others) / panels)
        yield from (others[at * size : (at + 1) * size] + baseline for at in range(panels))


def _name(groups: Sequence[Group]) -> str:
    names = [group.name for group in groups]
    whole = " | ".join(names)
    return whole if len(whole) <= 120 or len(names) <= 2 else f"{names[0]} | … | {names[-2]} | {names[-1]}"


def _styles(groups: Sequence[Group]) -> dict[str, int]:
    """The first `local` group is grey, the last of the colours."""
    grey = [group for group in groups if group.is_local][:1] if len(groups) > 1 else []
    others = [group for group in groups if group not in grey]
    return {group.name: at for at, group in enumerate(others)} | {group.name: -1 for group in grey}


def _progress(comparison: Comparison, groups: list[Group], of: Measure) -> Iterator[Figure]:
    """Draws the objective against steps, bytes and time, with the targets if there are at most three."""
    objective = comparison.objective
    targets = {target for group in groups for target in comparison.targets[group] if not math.isnan(target)}
    marks = {target_name(objective, target): objective.scale * target for target in sorted(targets)}
    marks = marks if len(marks) <= 3 else {}
    y = Axis(f"Test {objective.label}", ceiling=100 if objective.is_share else math.inf)
    by_spread = of == "nodes" and not _has_seeds(groups)
    for x, against in _AGAINST.items():
        lines = _lines(comparison, groups, of, x, objective.column, by_spread)
        if all(line.is_level for line in lines):
            continue
        clock = f"Training time (s, {comparison.clock(groups)} clock)"
        axis = {
            "step": _STEPS,
            "bytes_sent": Axis("Sent by all nodes (bytes)", log=True, format="~s"),
            "seconds": Axis(clock, log=_is_wide([line.band.x[-1] for line in lines]), zero=True),
        }[x]
        subtitle = "Bands: spread over nodes" if by_spread else _bands(groups)
        shaded = _spans(groups, lines) if x == "step" else []
        spec = line_chart(_SUBJECTS[of], subtitle, lines, _styles(groups), axis, y, shaded, marks)
        yield Figure(f"{objective.column}-{of}-{against}", spec)


def _figures(comparison: Comparison, groups: list[Group]) -> Iterator[Figure]:
    for of in _SUBJECTS:
        yield from _progress(comparison, groups, of)

    def against_steps(name: str, title: str, subtitle: str, lines: list[Line], y: str) -> Iterator[Figure]:
        values = [value for line in lines for value in line.band.mean.tolist() if math.isfinite(value)]
        if any(values):
            axis = Axis(y, log=name != "spread" and _is_wide(values), zero=min(values) >= 0)
            shaded = _spans(groups, lines)
            yield Figure(name, line_chart(title, subtitle, lines, _styles(groups), _STEPS, axis, shaded, {}))

    for of, data in zip(_SUBJECTS, ("own batches", "the nodes' training data"), strict=True):
        lines = _lines(comparison, groups, of, "step", "loss")
        title = f"{_SUBJECTS[of]}, on {data}"
        yield from against_steps(f"loss-{of}", title, _bands(groups), lines, "Training loss per sample")
    lines = _lines(comparison, groups, "nodes", "step", "spread")
    lines = [Line(line.name, line.band._replace(margin=line.band.margin * np.nan)) for line in lines]
    subtitle = "Means over seeds" if _has_seeds(groups) else "One seed"
    label = f"1.96·σ/√n of {comparison.objective.label.replace('(%)', '(points)')}"
    yield from against_steps("spread", "Spread over nodes", subtitle, lines, label)


def _has_seeds(groups: Sequence[Group]) -> bool:
    return any(len(group.finished) > 1 for group in groups)


def _bands(groups: Sequence[Group]) -> str:
    return "Bands: 95% interval over seeds" if _has_seeds(groups) else "One seed"


def _spans(groups: list[Group], lines: list[Line]) -> list[Span]:
    drawn = {line.name for line in lines}
    return spans([group for group in groups if group.name in drawn])


def _is_wide(values: Sequence[float]) -> bool:
    return bool(0 < 20 * min(values) < max(values))


def _lines(
    comparison: Comparison, groups: list[Group], of: Measure, x: str, y: str, by_spread: bool = False
) -> list[Line]:
    most = min(400, max(40, POINTS // len(comparison.groups)))
    scale = 1 if y == "loss" else comparison.objective.scale
    lines = []
    for group in groups:
        curves = list(filter(None, (comparison.results.curve(run, of) for run in group.finished)))
        if not curves:
            continue
        is_level = x == "bytes_sent" and not any(curve[x][-1] for curve in curves)
        places, mean, margin = band(curves, "step" if is_level else x, y)
        margin = curves[0]["spread"] if by_spread else margin
        kept = _thinned(np.flatnonzero(places > 0), most)  # a log scale has no place for 0
        if len(kept):
            drawn = Band(places[kept], scale * mean[kept], scale * margin[kept])
            lines.append(Line(group.name, drawn, is_level))
    return lines


def _thinned(places: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Keeps the first place, the last, and more near the start, where curves are steep and a log scale is wide."""
    if len(places) <= most:
        return places
    return places[sorted({round((at / (most - 1)) ** 1.5 * (len(places) - 1)) for at in range(most)})]
