"""The look of every figure, and the line chart with bands. Specs are plain Vega-Lite data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gossiplab.report.parts import Spec
from gossiplab.results.seeds import Band

# Okabe and Ito's colours. Each has a dash of its own, so that a figure can be printed in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#808080")
DASHES = ([1, 0], [7, 2], [3, 1.5], [8, 2, 2, 2], [12, 3], [4, 4], [6, 2, 1, 2, 1, 2], [1.5, 2.5])
WIDTH, HEIGHT = 310, 220

THEME: Spec = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#ececec",
        "domainColor": "#666",
        "tickColor": "#666",
        "tickCount": 6,
        "labelOverlap": True,
        "labelSeparation": 2,
    },
    "axisY": {"minExtent": 32},
    "legend": {
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "gradientThickness": 10,
    },
    "title": {"anchor": "start", "frame": "group", "fontSize": 13, "subtitleColor": "#555", "limit": 420},
}


@dataclass
class Axis:
    title: str
    log: bool = False
    zero: bool = False
    format: str = ",~r"


@dataclass
class Line:
    name: str
    band: Band
    is_level: bool = False
    """It has no place on the x axis, and its last value is drawn from edge to edge."""


@dataclass
class Span:
    """Steps that are shaded."""

    start: int
    end: int
    text: str
    line: str | None = None
    """The line that it belongs to; None for all."""


def rounded(values: ArrayLike) -> list[float | None]:
    """Six digits are more than a figure shows, and JSON has no NaN."""
    return [float(f"{v:.6g}") if math.isfinite(v) else None for v in np.asarray(values, float).tolist()]


def columns(*rows: dict[str, Any]) -> Spec:
    """Data in which a row's lists stand for many rows. That is far shorter than an object for each point."""
    fields = [key for key, value in rows[0].items() if isinstance(value, list)] if rows else []
    return {"data": {"values": list(rows)}, "transform": [{"flatten": fields}]}


def quantity(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def _shading(spans: Sequence[Span], colour: Spec) -> list[Spec]:
    """Layers that mark faults on an axis of steps."""
    layers: list[Spec] = []
    for own in (False, True):
        rows = [vars(span) | {"name": span.line} for span in spans if (span.line is not None) == own]
        encoding = {"x": quantity("start"), "x2": {"field": "end"}, "tooltip": {"field": "text"}}
        encoding["color"] = colour if own else {"value": "#555"}
        if rows:
            mark = {"type": "rect", "opacity": 0.13}
            layers.append({"data": {"values": rows}, "mark": mark, "encoding": encoding})
    if 0 < len(spans) <= 8:
        mark = {"type": "text", "angle": 270, "align": "left", "baseline": "top", "dx": 4, "dy": 2}
        layers.append(
            {
                "data": {"values": [vars(span) for span in spans]},
                "transform": [
                    {"aggregate": [{"op": "values", "as": "all"}], "groupby": ["start"]},
                    {"calculate": "join(pluck(datum.all, 'text'), '; ')", "as": "text"},
                ],
                "mark": mark | {"fontSize": 10, "color": "#444", "limit": HEIGHT - 8},
                "encoding": {"x": quantity("start"), "y": {"value": "height"}, "text": {"field": "text"}},
            }
        )
    return layers


def line_chart(
    title: str,
    subtitle: str,
    lines: Sequence[Line],
    styles: Mapping[str, int],
    x: Axis,
    y: Axis,
    *,
    marks: Sequence[float] = (),
    spans: Sequence[Span] = (),
    ceiling: float = math.inf,
) -> Spec:
    """`styles` is each line's place among the colours and dashes. `marks` are levels of y, such as targets."""
    places = [styles[line.name] for line in lines]
    legend = {
        "orient": "bottom",
        "offset": 8,
        "title": None,
        "symbolType": "stroke",
        "symbolSize": 500,
        "labelLimit": 800,
    }
    legend["columns"] = max(1, min(4, WIDTH // (34 + 5 * max(len(line.name) for line in lines))))
    colour, dash = (
        {
            "field": "name",
            "type": "nominal",
            "scale": {"domain": [line.name for line in lines], "range": [choices[at] for at in places]},
            "legend": legend | {"symbolOpacity": 1, "symbolStrokeWidth": 2},
        }
        for choices in (COLOURS, DASHES)
    )
    curves = [line for line in lines if not line.is_level]
    levels = [{"name": line.name, "y": line.band.mean[-1]} for line in lines if line.is_level]
    heights = np.concatenate([*(line.band.mean[-1 if line.is_level else 0 :] for line in lines), marks])
    at_x = quantity("x", **_axis(x, np.concatenate([line.band.x for line in curves])))
    at_y = quantity("y", **_axis(y, heights, padding=0.05, ceiling=ceiling))
    tooltip = [{"field": "name", "title": "Group"}, quantity("x", title=x.title, format=",.6~r")]
    tooltip.append(quantity("y", title=y.title, format=".4~r"))
    area = {"x": at_x, "y": at_y | {"field": "low"}, "y2": {"field": "high"}}
    line = {"x": at_x, "y": at_y, "color": colour}
    dots = 1 if all(len(curve.band.x) == 1 for curve in curves) else 0
    drawn: list[Spec] = [
        {
            "mark": {"type": "rule" if dots else "area", "opacity": 0.6 if dots else 0.14, "clip": True},
            "encoding": area | {"color": colour},
        },
        {
            "mark": {"type": "line", "strokeWidth": 1.8, "clip": True},
            "encoding": line | {"strokeDash": dash},
        },
        {  # A curve of one point would not show otherwise.
            "mark": {"type": "circle", "size": 40, "opacity": {"expr": "datum.alone ? 1 : 0"}, "clip": True},
            "encoding": line | {"tooltip": tooltip},
        },
    ]
    layers = [*_shading(spans, colour), columns(*(_row(curve, y) for curve in curves)) | {"layer": drawn}]
    if levels:
        encoding = {"y": at_y, "color": colour, "strokeDash": dash, "tooltip": tooltip[::2]}
        mark = {"type": "rule", "strokeWidth": 1.8}
        layers.append({"data": {"values": levels}, "mark": mark, "encoding": encoding})
    if marks:
        text = {"type": "text", "align": "left", "x": "width", "dx": 3, "fontSize": 10, "color": "#444"}
        layers.append(
            {
                "data": {"values": [{"y": mark, "text": f"{mark:.6g}%"} for mark in marks]},
                "encoding": {"y": at_y},
                "layer": [
                    {"mark": {"type": "rule", "color": "#444", "strokeWidth": 0.6}},
                    {"mark": text, "encoding": {"text": {"field": "text"}}},
                ],
            }
        )
    return {"title": {"text": title, "subtitle": subtitle}, "width": WIDTH, "height": HEIGHT, "layer": layers}


def _row(line: Line, y: Axis) -> dict[str, Any]:
    x, mean, margin = line.band
    low = np.maximum(mean - margin, mean / 1e3) if y.log else mean - margin
    points = {"x": x, "y": mean, "low": low, "high": mean + margin}
    return {"name": line.name, "alone": len(x) == 1} | {key: rounded(each) for key, each in points.items()}


def _axis(axis: Axis, values: ArrayLike, padding: float = 0, ceiling: float = math.inf) -> Spec:
    """The lines set the range. A band can be far wider, as with two seeds, and is cut at the edge."""
    known = np.ma.masked_invalid(values).compressed()
    low, high = (float(known.min()), float(known.max())) if len(known) else (1.0, 1.0)
    ticks: Spec = {"format": axis.format}
    if axis.log:
        low, high = low / 1.25, high * 1.25
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        factors = (1,) if high > 500 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
        ticks["values"] = [tick for p in powers for f in factors if low <= (tick := f * 10.0**p) <= high]
        ticks["labelExpr"] = f"format(datum.value, '{axis.format}')"
    else:
        room = padding * (high - low) if high > low else 0.05 * abs(high) or 1
        low, high = 0 if axis.zero else max(min(0, low), low - room), min(ceiling, high + room)
    scale = {"type": "log" if axis.log else "linear", "domain": [low, high], "nice": False}
    return {"title": axis.title + ", log scale" * axis.log, "scale": scale, "axis": ticks}
