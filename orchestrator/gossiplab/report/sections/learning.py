"""Accuracy against steps, bytes and time, and the training loss."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gossiplab.report.charts import COLOURS, Axis, Line, Span, line_chart
from gossiplab.report.comparison import Comparison, problem
from gossiplab.report.parts import Figure, Section, View
from gossiplab.report.sections.faults import spans
from gossiplab.results.curves import Measure
from gossiplab.results.groups import Group, gather
from gossiplab.results.seeds import Band, band

POINTS = 10_000
"""For all the curves of one kind in a report. A curve keeps between 40 and 400."""

_SUBJECTS: dict[Measure, str] = {"nodes": "Nodes' own models", "average": "Averaged model"}
_AGAINST = {"step": "steps", "bytes_sent": "bytes", "seconds": "time"}


def section(comparison: Comparison) -> Section | None:
    if not comparison.groups:
        return None
    views = [View(_name(part), list(_figures(comparison, part))) for part in _panels(comparison.groups)]
    return Section("Learning", views=views)


def _panels(groups: list[Group]) -> Iterator[list[Group]]:
    """No more groups in a figure than there are colours. Those on one problem stay together, with its `local`."""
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


def _figures(comparison: Comparison, groups: list[Group]) -> Iterator[Figure]:
    names = [group.name for group in groups]
    targets = {target for group in groups for target in comparison.targets[group] if not math.isnan(target)}
    marks = sorted(100 * target for target in targets) if len(targets) <= 3 else []
    has_seeds = any(len(group.finished) > 1 for group in groups)
    over_seeds = "Bands: 95% interval over seeds" if has_seeds else "One seed"
    steps = Axis("Steps of each node", zero=True)

    for of, subject in _SUBJECTS.items():
        by_spread = of == "nodes" and not has_seeds
        for x, against in _AGAINST.items():
            lines = _lines(comparison, groups, of, x, "accuracy", by_spread)
            places = [place for line in lines if not line.is_level for place in line.band.x]
            if not places:
                continue
            clock = f"Training time (s, {comparison.clock(groups)} clock)"
            axis = {
                "step": steps,
                "bytes_sent": Axis("Sent by all nodes (bytes)", log=True, format="~s"),
                "seconds": Axis(clock, log=_is_wide([line.band.x[-1] for line in lines]), zero=True),
            }[x]
            spec = line_chart(
                subject,
                "Bands: spread over nodes" if by_spread else over_seeds,
                lines,
                names,
                axis,
                Axis("Test accuracy (%)"),
                marks=marks,
                spans=_spans(groups, lines) if x == "step" else (),
                ceiling=100,
            )
            yield Figure(f"accuracy-{of}-{against}", spec)

    others: list[tuple[str, str, Measure, str, str]] = [
        (
            "loss-nodes",
            "Nodes' own models, on their own batches",
            "nodes",
            "loss",
            "Training loss (per sample)",
        ),
        (
            "loss-average",
            "Averaged model, on all training data",
            "average",
            "loss",
            "Training loss (per sample)",
        ),
        ("spread", "Spread over nodes", "nodes", "spread", "1.96·σ/√n of test accuracy (points)"),
    ]
    for name, title, of, y, label in others:
        lines = _lines(comparison, groups, of, "step", y, False)
        values = np.ma.masked_invalid([value for line in lines for value in line.band.mean]).compressed()
        if values.any():
            axis = Axis(label, log=y == "loss" and _is_wide(values.tolist()), zero=values.min() >= 0)
            spec = line_chart(title, over_seeds, lines, names, steps, axis, spans=_spans(groups, lines))
            yield Figure(name, spec)


def _spans(groups: list[Group], lines: list[Line]) -> list[Span]:
    drawn = {line.name for line in lines}
    return spans([group for group in groups if group.name in drawn])


def _is_wide(values: Sequence[float]) -> bool:
    return bool(0 < 20 * min(values) < max(values))


def _lines(
    comparison: Comparison, groups: list[Group], of: Measure, x: str, y: str, by_spread: bool
) -> list[Line]:
    most, scale = min(400, max(40, POINTS // len(comparison.groups))), 1 if y == "loss" else 100
    lines = []
    for group in groups:
        if curves := [curve for run in group.finished if (curve := comparison.results.curve(run, of))]:
            is_level = x == "bytes_sent" and not any(curve[x][-1] for curve in curves)
            places, mean, margin = band(curves, "step" if is_level else x, y)
            margin = curves[0]["spread"] if by_spread else margin
            kept = _thinned(np.flatnonzero(places > 0), most)  # a log scale has no place for 0
            if len(kept):
                lines.append(
                    Line(group.name, Band(places[kept], scale * mean[kept], scale * margin[kept]), is_level)
                )
    return lines


def _thinned(places: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """With the first and the last, and more near the start, where curves are steep and a log scale is wide."""
    if len(places) <= most:
        return places
    return places[np.unique(np.rint(np.linspace(0, 1, most) ** 1.5 * (len(places) - 1)).astype(int))]
