"""Draws a graph: as an altair chart for files and reports, and in braille dots for the terminal."""

from __future__ import annotations

import cmath
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gossiplab_node.topology import Graph
from gossiplab_node.topology.kinds import torus_sides

if TYPE_CHECKING:
    import altair as alt

MAX_DRAWN_LINKS = 5000
MAX_LABELLED_NODES = 64

_NODE_COLOUR = "#0072B2"
_LINK_COLOUR = "#7f7f7f"
_BRAILLE_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_ARROWS = "→↗↑↖←↙↓↘"


def layout(graph: Graph) -> list[complex]:
    """Each node's place x + iy, inside the unit circle. Circles run clockwise from the top."""

    def on_circle(place: float, places: int, radius: float = 1) -> complex:
        return cmath.rect(radius, math.pi / 2 - math.tau * place / places)

    nodes, kind = graph.nodes, graph.config.kind
    rows, columns = torus_sides(nodes)
    if kind == "star" or nodes == 1:
        return [0j, *(on_circle(leaf, nodes - 1) for leaf in range(nodes - 1))]
    if kind == "torus" and columns > 2:
        # A circle for each row, turned a little so that the links that wrap around stay visible.
        cells = (divmod(node, columns) for node in range(nodes))
        return [on_circle(column + row / rows / 2, columns, 1 - 0.75 * row / rows) for row, column in cells]
    order = None if graph.directed else graph.ring_order()
    if order is None and kind is None and not graph.directed and nodes <= 200 and not graph.cut_off():
        import networkx as nx

        found = nx.kamada_kawai_layout(nx.Graph(graph.links()))
        points = [complex(*found[node]) for node in range(nodes)]
        radius = max(map(abs, points))
        return [point / radius for point in points]
    places = {node: place for place, node in enumerate(order or range(nodes))}
    return [on_circle(places[node], nodes) for node in range(nodes)]


def first_links(graph: Graph) -> list[tuple[int, int]]:
    """The links of round 0; on an undirected graph, one direction of each."""
    return [
        (node, other)
        for node in range(graph.nodes)
        for other in graph.neighbourhood(node).targets
        if graph.directed or node < other
    ]


def graph_chart(
    graph: Graph,
    traffic: Mapping[tuple[int, int], float] | None = None,
    *,
    traffic_title: str = "Sent (bytes)",
    size: int = 420,
) -> alt.LayerChart:
    """With `traffic`, each (sender, receiver) in it is an arrow, coloured by its amount.

    Without it, the links of round 0 are drawn. Past MAX_DRAWN_LINKS, an even sample is, with a note.
    """
    import altair as alt

    places = layout(graph)
    links = first_links(graph) if traffic is None else sorted(traffic)
    drawn = links[:: math.ceil(len(links) / MAX_DRAWN_LINKS) or 1]
    has_arrows = graph.directed or traffic is not None
    radius = max(2.0, min(12.0, 1.2 * size / graph.nodes))
    pixel = 2.2 / size

    def axis(channel: Any, field: str) -> Any:
        return channel(f"{field}:Q", axis=None, scale=alt.Scale(domain=[-1.1, 1.1], nice=False))

    rows = []
    for sender, receiver in drawn:
        start, end = places[sender], places[receiver]
        heading = cmath.rect(1, cmath.phase(end - start))
        aside = -1j * heading * pixel * radius / 4 if has_arrows and graph.has_link(receiver, sender) else 0
        tip = end + aside - heading * pixel * radius * 1.4
        rows.append(
            {"sender": sender, "receiver": receiver, "angle": 90 - math.degrees(cmath.phase(heading))}
            | _point(start + aside)
            | _point(tip if has_arrows else end, "2")
            | ({} if traffic is None else {"traffic": float(traffic[sender, receiver])})
        )
    style: dict[str, Any] = {"color": alt.value(_LINK_COLOUR), "tooltip": ["sender:O", "receiver:O"]}
    if traffic is not None:
        scale = alt.Scale(scheme=alt.SchemeParams("viridis", extent=[0.85, 0]), zero=True)
        style["color"] = alt.Color("traffic:Q", title=traffic_title, scale=scale).legend(format="~s")
        style["tooltip"].append(alt.Tooltip("traffic:Q", title=traffic_title, format=",.4~s"))
    lines = alt.Chart({"values": rows})
    dots = alt.Chart({"values": [{"node": node} | _point(place) for node, place in enumerate(places)]})
    at = {"x": axis(alt.X, "x"), "y": axis(alt.Y, "y")}
    layers = [lines.mark_rule(strokeWidth=min(2, radius / 6)).encode(**at, x2="x2:Q", y2="y2:Q", **style)]
    if has_arrows:
        heads = lines.mark_point(shape="triangle", filled=True, opacity=1, size=0.7 * radius**2)
        angle = alt.Angle("angle:Q", scale=None)
        layers.append(heads.encode(x=axis(alt.X, "x2"), y=axis(alt.Y, "y2"), angle=angle, **style))
    circles = dots.mark_circle(size=4 * radius**2, color=_NODE_COLOUR, opacity=1)
    layers.append(circles.encode(**at, tooltip=["node:O"]))
    if graph.nodes <= MAX_LABELLED_NODES:
        layers.append(dots.mark_text(color="white", fontSize=radius).encode(**at, text="node:O"))
    notes = ["The first round"] if graph.varies and traffic is None else []
    if len(drawn) < len(links):
        notes.append(f"{len(drawn):,} of {len(links):,} links")
    title = alt.Title(f"{graph.name}, {graph.nodes:,} nodes", subtitle=notes)
    return alt.LayerChart(layer=layers, width=size, height=size, title=title, view={"stroke": None})


def _point(place: complex, suffix: str = "") -> dict[str, float]:
    return {f"x{suffix}": round(place.real, 4), f"y{suffix}": round(place.imag, 4)}


def graph_text(graph: Graph, lines: int = 21) -> str:
    """The links of round 0. A character holds 2 x 4 dots, which makes a dot about square."""
    reach = 2 * (lines - 1)
    places = [complex(reach + 3 + reach * at.real, reach + 2 - reach * at.imag) for at in layout(graph)]
    dots = [[0] * (reach + 5) for _ in range(lines)]
    marks: dict[tuple[int, int], str] = {}
    for sender, receiver in first_links(graph):
        start, span = places[sender], places[receiver] - places[sender]
        steps = math.ceil(abs(span)) or 1
        for step in range(steps + 1):
            dot = start + span * step / steps
            (row, down), (column, right) = divmod(round(dot.imag), 4), divmod(round(dot.real), 2)
            dots[row][column] |= _BRAILLE_DOTS[down][right]
        if graph.directed:
            arrow = _ARROWS[round(-cmath.phase(span) / math.tau * 8) % 8]
            marks[_cell(start + span * max(0.55, 1 - 10 / steps))] = arrow
    for node, place in enumerate(places):
        row, column = _cell(place)
        marks |= {(row, column - 1 + offset): digit for offset, digit in enumerate(f" {node} ")}
    text = (
        "".join(
            marks.get((row, column), chr(0x2800 + cell) if cell else " ") for column, cell in enumerate(cells)
        )
        for row, cells in enumerate(dots)
    )
    return "\n".join(line.rstrip() for line in text).strip("\n")


def _cell(dot: complex) -> tuple[int, int]:
    return round(dot.imag) // 4, round(dot.real) // 2
