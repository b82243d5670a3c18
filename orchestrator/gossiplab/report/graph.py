"""Draws a graph: as a Vega-Lite chart for files and reports, and in braille dots for the terminal."""

import cmath
import math
from collections.abc import Mapping
from pathlib import Path

from gossiplab.report.charts import COLOURS, Spec, layer, quantity
from gossiplab_node.files import write_atomically
from gossiplab_node.topology import Graph
from gossiplab_node.topology.kinds import torus_sides

MAX_DRAWN_LINKS = 5000
MAX_LABELLED_NODES = 64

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


def write_figure(spec: Spec, path: Path) -> None:
    """Renders a Vega-Lite chart in the format that the path's suffix names: pdf, svg or png."""
    import vl_convert

    format = path.suffix.lower()[1:]
    options = {"scale": 3} if format == "png" else {}
    write_atomically(
        path, getattr(vl_convert, f"vegalite_to_{format}")(spec, allowed_base_urls=[], **options)
    )


def graph_spec(
    graph: Graph, traffic: Mapping[tuple[int, int], float] | None = None, *, size: int = 420
) -> Spec:
    """The graph as a Vega-Lite chart. With `traffic`, each (sender, receiver) in it is an arrow, coloured by its bytes.

    Without it, the links of round 0 are drawn. Past MAX_DRAWN_LINKS, an even sample is, with a note.
    """
    places = layout(graph)
    links = first_links(graph) if traffic is None else sorted(traffic)
    drawn = links[:: math.ceil(len(links) / MAX_DRAWN_LINKS) or 1]
    has_arrows = graph.directed or traffic is not None
    radius = max(2.0, min(12.0, 1.2 * size / graph.nodes))
    pixel = 2.2 / size

    def at(suffix: str = "") -> Spec:
        scale = {"domain": [-1.1, 1.1], "nice": False}
        return {axis: quantity(axis + suffix, axis=None, scale=scale) for axis in "xy"}

    rows = []
    for sender, receiver in drawn:
        start, end = places[sender], places[receiver]
        heading = cmath.rect(1, cmath.phase(end - start))
        aside = -1j * heading * pixel * radius / 3 if has_arrows and graph.has_link(receiver, sender) else 0
        tip = end + aside - heading * pixel * radius * 1.4
        angle = round(90 - math.degrees(cmath.phase(heading)), 1)
        rows.append(
            {"sender": sender, "receiver": receiver, "angle": angle}
            | _point(start + aside)
            | _point(tip if has_arrows else end, "2")
            | ({} if traffic is None else {"traffic": float(traffic[sender, receiver])})
        )
    style: Spec = {
        "color": {"value": _LINK_COLOUR},
        "tooltip": [{"field": "sender"}, {"field": "receiver"}],
    }
    if traffic:
        amount = quantity("traffic", title="Sent (bytes)")
        scale = {"scheme": {"name": "viridis", "extent": [0.85, 0]}, "zero": True}
        legend = {"labelExpr": "format(datum.value, '~s')"}
        style["color"] = amount | {"scale": scale, "legend": legend}
        style["tooltip"].append(amount | {"format": ","})
    line = {"type": "rule", "strokeWidth": min(2, radius / 4)}
    layers = [layer(line, rows, **at(), x2={"field": "x2"}, y2={"field": "y2"}, **style)]
    if has_arrows:
        head = {"type": "point", "shape": "triangle", "filled": True, "opacity": 1, "size": 0.7 * radius**2}
        layers.append(layer(head, rows, **at("2"), angle=quantity("angle", scale=None), **style))
    dots = [{"node": node} | _point(place) for node, place in enumerate(places)]
    circle = {"type": "circle", "size": 4 * radius**2, "color": COLOURS[0], "opacity": 1}
    crowded = graph.nodes > 200  # the nodes would hide the links
    layers.insert(0 if crowded else len(layers), layer(circle, dots, **at(), tooltip=[{"field": "node"}]))
    if graph.nodes <= MAX_LABELLED_NODES:
        label = {"type": "text", "color": "white", "fontSize": radius}
        layers.append(layer(label, dots, **at(), text={"field": "node"}))
    notes = ["The first round"] if graph.varies and traffic is None else []
    if len(drawn) < len(links):
        notes.append(f"{len(drawn):,} of {len(links):,} links")
    nodes = f"{graph.nodes:,} nodes" if graph.nodes > 1 else "1 node"
    title = {"text": f"{graph.name}, {nodes}", "subtitle": notes}
    return {"layer": layers, "width": size, "height": size, "title": title, "view": {"stroke": None}}


def _point(place: complex, suffix: str = "") -> dict[str, float]:
    return {f"x{suffix}": round(place.real, 4), f"y{suffix}": round(place.imag, 4)}


def graph_text(graph: Graph, lines: int = 21) -> str:
    """Draws the links of round 0 in braille. A character holds 2 x 4 dots, which makes a dot about square."""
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
