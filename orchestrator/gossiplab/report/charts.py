"""The look of every figure, and the line chart with bands. Specs are plain Vega-Lite data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:  # `gossiplab topology` draws without pandas
    from gossiplab.results.seeds import Band

Spec = dict[str, Any]
"""A chart or a part of one, in Vega-Lite."""

# Okabe and Ito's colours. Each has a dash of its own, so that a figure can be printed in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#808080")
DASHES = ([1, 0], [7, 2], [3, 1.5], [8, 2, 2, 2], [12, 3], [4, 4], [6, 2, 1, 2, 1, 2], [1.5, 2.5])
WIDTH, HEIGHT = 310, 220
LEGEND = {"orient": "bottom", "offset": 8, "title": None}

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
    ceiling: float = math.inf


@dataclass
class Line:
    name: str
    band: "Band"
    is_level: bool = False
    """Whether it has no place on the x axis, so that its last value is drawn from edge to edge."""


@dataclass
class Span:
    """A stretch of steps that a chart shades."""

    start: int
    end: int
    text: str
    line: str | None = None
    """The line that it belongs to; None for all."""


def rounded(values: ArrayLike) -> list[float | None]:
    """Six digits are more than a figure shows, and JSON has no NaN."""
    return [float(f"{v:.6g}") if math.isfinite(v) else None for v in np.asarray(values, float).tolist()]


def chart(title: str, subtitle: str, width: int = WIDTH, height: int = HEIGHT, **content: Any) -> Spec:
    return {"title": {"text": title, "subtitle": subtitle}, "width": width, "height": height, **content}


def columns(*rows: dict[str, Any]) -> Spec:
    """Data in which a row's lists stand for many rows. That is far shorter than an object for each point."""
    fields = [key for key, value in rows[0].items() if isinstance(value, list)] if rows else []
    return {"data": {"values": list(rows)}, "transform": [{"flatten": fields}]}


def quantity(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def layer(mark: Spec | str, rows: Sequence[Any] | None = None, /, **encoding: Any) -> Spec:
    """Draws a mark for each of the rows, which by default are those of the enclosing chart."""
    return {"mark": mark, "encoding": encoding} | ({} if rows is None else {"data": {"values": rows}})


def _shading(spans: Sequence[Span], colour: Spec) -> list[Spec]:
    """Layers that mark faults on an axis of steps."""
    layers: list[Spec] = []
    for own in (False, True):
        rows = [vars(span) | {"name": span.line} for span in spans if (span.line is not None) == own]
        encoding = {"x": quantity("start"), "x2": {"field": "end"}, "tooltip": {"field": "text"}}
        encoding["color"] = colour if own else {"value": "#555"}
        if rows:
            layers.append(layer({"type": "rect", "opacity": 0.13}, rows, **encoding))
    if 0 < len(spans) <= 8:
        mark = {"type": "text", "angle": 270, "align": "left", "baseline": "top", "dx": 4, "dy": 2}
        mark |= {"fontSize": 10, "color": "#444", "limit": HEIGHT - 8}
        encoding = {"x": quantity("start"), "y": {"value": "height"}, "text": {"field": "text"}}
        joined = [
            {"aggregate": [{"op": "values", "as": "all"}], "groupby": ["start"]},
            {"calculate": "join(pluck(datum.all, 'text'), '; ')", "as": "text"},
        ]
        layers.append(layer(mark, [vars(span) for span in spans], **encoding) | {"transform": joined})
    return layers


def line_chart(
    title: str,
    subtitle: str,
    lines: Sequence[Line],
    styles: Mapping[str, int],
    x: Axis,
    y: Axis,
    spans: Sequence[Span],
    marks: Mapping[str, float],
) -> Spec:
    """`styles` is each line's place among the colours and dashes. `marks` are named levels of y, such as targets."""
    places = [styles[line.name] for line in lines]
    per_row = max(1, min(4, WIDTH // (34 + 5 * max(len(line.name) for line in lines))))
    symbols = {"symbolType": "stroke", "symbolSize": 500, "symbolOpacity": 1, "symbolStrokeWidth": 2}
    colour, dash = (
        {
            "field": "name",
            "type": "nominal",
            "scale": {"domain": [line.name for line in lines], "range": [choices[at] for at in places]},
            "legend": LEGEND | symbols | {"labelLimit": 800, "columns": per_row},
        }
        for choices in (COLOURS, DASHES)
    )
    curves = [line for line in lines if not line.is_level]
    levels = [{"name": line.name, "y": line.band.mean[-1]} for line in lines if line.is_level]
    heights = [height for line in curves for height in line.band.mean] + [level["y"] for level in levels]
    at_x = quantity("x", **_axis(x, np.concatenate([line.band.x for line in curves])))
    at_y = quantity("y", **_axis(y, [*heights, *marks.values()], padding=0.05))
    tooltip = [{"field": "name", "title": "Group"}, quantity("x", title=x.title, format=",.6~r")]
    tooltip.append(quantity("y", title=y.title, format=".4~r"))
    area = {"x": at_x, "y": at_y | {"field": "low"}, "y2": {"field": "high"}}
    line = {"x": at_x, "y": at_y, "color": colour}
    dots = all(len(curve.band.x) == 1 for curve in curves)
    shade = {"type": "rule", "opacity": 0.6} if dots else {"type": "area", "opacity": 0.14}
    # A curve of one point would not show without its circle.
    circle = {"type": "circle", "size": 40, "opacity": {"expr": "datum.alone ? 1 : 0"}}
    drawn = [
        layer(shade | {"clip": True}, **area, color=colour),
        layer({"type": "line", "strokeWidth": 1.8, "clip": True}, **line, strokeDash=dash),
        layer(circle | {"clip": True}, **line, tooltip=tooltip),
    ]
    layers = [*_shading(spans, colour), columns(*(_row(curve, y) for curve in curves)) | {"layer": drawn}]
    if levels:
        rule = {"type": "rule", "strokeWidth": 1.8}
        layers.append(layer(rule, levels, y=at_y, color=colour, strokeDash=dash, tooltip=tooltip[::2]))
    if marks:
        rows = [{"y": level, "text": name} for name, level in marks.items()]
        text = {"type": "text", "align": "left", "x": "width", "dx": 3, "fontSize": 10, "color": "#444"}
        layers.append(layer({"type": "rule", "color": "#444", "strokeWidth": 0.6}, rows, y=at_y))
        layers.append(layer(text, rows, y=at_y, text={"field": "text"}))
    return chart(title, subtitle, layer=layers)


def _row(line: Line, y: Axis) -> dict[str, Any]:
    x, mean, margin = line.band
    low = np.maximum(mean - margin, mean / 1e3) if y.log else mean - margin
    points = {"x": x, "y": mean, "low": low, "high": mean + margin}
    return {"name": line.name, "alone": len(x) == 1} | {key: rounded(each) for key, each in points.items()}


def _axis(axis: Axis, values: ArrayLike, padding: float = 0) -> Spec:
    """The lines set the range. A band can be far wider, as with two seeds, and is cut at the edge."""
    known = np.ma.masked_invalid(values).compressed()
    low, high = (float(known.min()), float(known.max())) if len(known) else (1.0, 1.0)
    ticks: Spec = {"format": axis.format}
    if axis.log:
        low, high = low / 1.25, high * 1.25
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        factors = (1,) if high > 500 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
        ticks["values"] = [f * 10.0**p for p in powers for f in factors if low <= f * 10.0**p <= high]
        ticks["labelExpr"] = f"format(datum.value, '{axis.format}')"
    else:
        room = padding * (high - low) if high > low else 0.05 * abs(high) or 1
        low, high = 0 if axis.zero else max(min(0, low), low - room), min(axis.ceiling, high + room)
    scale = {"type": "log" if axis.log else "linear", "domain": [low, high], "nice": False}
    return {"title": f"{axis.title}, log scale" if axis.log else axis.title, "scale": scale, "axis": ticks}
