"""The pruning study's charts: grouped bars with intervals, and a frontier among points."""

from collections.abc import Mapping, Sequence
from typing import Any

from gossiplab.report.charts import COLOURS, LEGEND, Spec, chart, layer, quantity, rounded
from gossiplab_node.config.algorithm import ENCODINGS
from gossiplab_node.config.pruning import RECOVERIES, STRATEGIES

_COLOURS = dict(zip(STRATEGIES, COLOURS, strict=False)) | dict(zip(ENCODINGS, COLOURS[::-1], strict=False))
_COLOURS = {"none": "#444"} | _COLOURS

Rows = Sequence[Mapping[str, Any]]


def bar_chart(title: str, subtitle: str, bars: Rows, axis: str, level: float | None = None) -> Spec:
    """A bar has a percentage `x`, a `series`, `y` and `margin`. `level` is the baseline, drawn as a line."""
    percents = sorted({bar["x"] for bar in bars}, key=lambda text: float(text[:-1]))
    colour = _colour("series", bars)
    x = {"field": "x", "type": "ordinal", "sort": percents, "title": "Pruned", "axis": {"labelAngle": 0}}
    # The unpruned bar stands alone at 0%, where it takes the middle place.
    series = [name for name in colour["scale"]["domain"] if name != "none"] or ["none"]
    rows = [
        {**bar, "place": series.index(bar["series"]) if bar["series"] in series else len(series) // 2}
        for bar in bars
    ]
    place: Spec = {"x": x, "xOffset": {"field": "place", "type": "ordinal"}}
    y = quantity("y", title=axis)
    tooltip = [{"field": "series"}, {"field": "x", "title": "Pruned"}, y | {"format": ".4~r"}]
    ends = [
        {"calculate": "datum.y - datum.margin", "as": "low"},
        {"calculate": "datum.y + datum.margin", "as": "high"},
    ]
    whisker = layer({"type": "rule", "color": "black"}, **place, y=y | {"field": "low"}, y2={"field": "high"})
    layers = [layer("bar", **place, y=y, color=colour, tooltip=tooltip), whisker | {"transform": ends}]
    if level is not None:
        line = {"type": "rule", "strokeDash": [4, 3], "color": "#444"}
        layers.append(layer(line, _rounded([{"y": level}]), y=y))
    return chart(title, subtitle, data={"values": _rounded(rows)}, layer=layers)


def frontier_chart(title: str, subtitle: str, points: Rows, x: str, y: str) -> Spec:
    """A point has its `cell`, `strategy`, `percent`, `recovery`, `x`, `y`, and whether it is among the `best`."""
    place: Spec = {
        "x": quantity("x", title=x, axis={"format": "~r"}, scale={"zero": True}),
        "y": quantity("y", title=y, scale={"zero": False, "padding": 8}),
    }
    recoveries = [name for name in RECOVERIES if any(point["recovery"] == name for point in points)]
    shapes = [("circle", "triangle-up", "square")[RECOVERIES.index(name)] for name in recoveries]
    legend = LEGEND | {"labelExpr": "datum.label == 'none' ? 'no recovery' : datum.label", "columns": 1}
    shape = {"field": "recovery", "scale": {"domain": recoveries, "range": shapes}, "legend": legend}
    tooltip = [{"field": "cell"}, quantity("x", title=x, format=".3~r"), quantity("y", title=y, format=".4r")]
    line = {"type": "line", "interpolate": "step-after", "color": "#999", "strokeWidth": 1}
    dot = {"type": "point", "filled": True, "size": 55, "opacity": 0.85}
    text = {"type": "text", "align": "right", "dx": -5, "dy": -5, "fontSize": 9}
    best, label = {"filter": "datum.best"}, {"calculate": "datum.percent + '%'", "as": "label"}
    layers = [
        layer(line, **place) | {"transform": [best]},
        layer(dot, **place, color=_colour("strategy", points), shape=shape, tooltip=tooltip),
        layer(text, **place, text={"field": "label"}) | {"transform": [best, label]},
    ]
    return chart(title, subtitle, data={"values": _rounded(points)}, layer=layers)


def _colour(field: str, rows: Rows) -> Spec:
    names = [name for name in _COLOURS if any(row[field] == name for row in rows)]
    scale = {"domain": names, "range": [_COLOURS[name] for name in names]}
    legend = LEGEND | {"labelExpr": "datum.label == 'none' ? 'unpruned' : datum.label", "columns": 3}
    return {"field": field, "type": "nominal", "scale": scale, "legend": legend}


def _rounded(rows: Rows) -> Rows:
    return [{k: rounded([v])[0] if isinstance(v, float) else v for k, v in row.items()} for row in rows]
