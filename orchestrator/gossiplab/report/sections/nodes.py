"""One run of each group, node by node: its links, its data, its silence and its influence."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gossiplab.report.charts import COLOURS, HEIGHT, Spec, chart, columns, layer, quantity, rounded
from gossiplab.report.comparison import Comparison
from gossiplab.report.graph import graph_spec
from gossiplab.report.page import Figure, Section, View
from gossiplab.results.folders import Run
from gossiplab.results.frames import read_classes
from gossiplab.results.groups import Group, seed_of
from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.topology import Graph, build_graph
from gossiplab_node.topology.graph import QUICK_DENSE_NODES

MOST_GROUPS = 24
MOST_NODES = 64
"""The most rows of a heat map. Past it, nodes are sampled: averaging them would hide how much they differ."""
MOST_COLUMNS = 100

_WIDTH, _HEIGHT = 270, HEIGHT + 20


def section(comparison: Comparison) -> Section:
    groups = sorted(
        comparison.groups, key=lambda group: (group.is_local, not group.finished[0].summary["silent_share"])
    )
    views = [
        View(f"{group.name}, seed {seed_of(group.finished[0])}", list(_figures(group)))
        for group in groups[:MOST_GROUPS]
    ]
    note = f"{MOST_GROUPS} of {len(groups):,} groups. For any other run, use `gossiplab report FOLDER`."
    return Section("Nodes and links", views=views, notes=[note] if len(groups) > MOST_GROUPS else [])


def _figures(group: Group) -> Iterator[Figure]:
    run = group.finished[0]
    config = run.config
    graph = build_graph(TopologyConfig.model_validate(config["topology"]), config["nodes"], config["seed"])
    specs = {
        "traffic": _traffic(run, graph),
        "classes": _classes(run),
        "silence": _silence(run),
        "influence": _influence(run, graph),
    }
    yield from (Figure(name, spec) for name, spec in specs.items() if spec)


def _traffic(run: Run, graph: Graph) -> Spec:
    links = run.read("links", usecols=["sender", "receiver", "bytes_sent"])
    traffic = {} if links is None else {(a, b): sent for a, b, sent in links.to_numpy().tolist()}
    spec = graph_spec(graph, traffic or None, size=_WIDTH + 10)
    facts = [spec["title"]["text"], *spec["title"]["subtitle"]]
    if not traffic:
        facts.append("nothing was sent")
    return spec | {"title": {"text": "Traffic on each link", "subtitle": "; ".join(facts)}}


def _classes(run: Run) -> Spec | None:
    table = read_classes(run)
    if table is None:
        return None
    counts = table.pivot(index="node", columns="class", values="samples").to_numpy()
    kept = _sample(counts.shape[1], MOST_COLUMNS)
    note = _sample_note(kept, counts.shape[1], "classes")
    x = _ordinal("class", kept)
    names = table.groupby("class")["name"].first().iloc[kept].tolist()
    if names != [str(number) for number in kept]:
        x["axis"] |= _named(kept, names)
    colour = quantity(
        "value", title="Samples", scale={"range": ["#f7fbff", "#4292c6", "#08306b"], "zero": True}
    )
    return _heat_map("Classes of each node", note, counts[:, kept], {"class": kept}, {"x": x}, colour)


def _silence(run: Run) -> Spec | None:
    keys = ["rounds", "silent_rounds", "bytes_sent"]
    table = run.read("metrics", usecols=["step", "node", *keys])
    if table is None or not run.summary["bytes_sent"]:
        return None
    counters = table.pivot(index="node", columns="step")
    steps = counters["rounds"].columns.to_numpy()
    kept = [len(steps) - 1 - at for at in reversed(_sample(len(steps), MOST_COLUMNS))]
    rounds, silent, sent = (np.diff(counters[key].to_numpy()[:, kept], prepend=0) for key in keys)
    shares = np.where(sent > 0, 100 * silent / np.maximum(rounds, 1), np.nan)
    ends = steps[kept].tolist()
    x = quantity("x", title="Steps of each node", scale={"nice": False}, axis={"grid": False})
    scale = {"range": ["#fdebd3", "#D55E00", "#4a1d00"], "domain": [0, 100]}
    colour = quantity("value", title=["Silent (%", "of rounds)"], scale=scale)
    notes = [f"{run.summary['silent_share']:.0%} of all rounds"]
    if not sent.all():
        notes.append("blank: no message")
    places = {"x": [0, *ends[:-1]], "x2": ends}
    across = {"x": x, "x2": {"field": "x2"}}
    return _heat_map("When each node stayed silent", notes, shares, places, across, colour)


def _influence(run: Run, graph: Graph) -> Spec | None:
    spec = ALGORITHMS.get(run.config["algorithm"]["name"], AlgorithmSpec())
    if not spec.mixes or graph.keeps_mean():
        return None  # the other algorithms do not mix by these weights, or correct for them
    if (len(graph.heard_by_all()) or graph.nodes) > QUICK_DENSE_NODES:
        return None
    shares = {"node": list(range(graph.nodes)), "share": rounded(100 * graph.influence())}
    y = quantity("share", title="Weight in the final model (%)")
    bar = {"type": "bar", "color": COLOURS[0], "stroke": COLOURS[0], "strokeWidth": 1}
    tooltip = [{"field": "node"}, quantity("share", format=".3~r")]
    bars = columns(shares) | layer(bar, x=_ordinal("node", range(graph.nodes)), y=y, tooltip=tooltip)
    even = layer({"type": "rule", "strokeDash": [4, 3]}, [{"share": 100 / graph.nodes}], y=y)
    subtitle = "After repeated averaging; dashed: an even share"
    return chart("Influence of each node", subtitle, _WIDTH + 40, _HEIGHT, layer=[bars, even])


def _sample(total: int, most: int) -> list[int]:
    return list(range(0, total, math.ceil(total / most)))


def _sample_note(kept: list[int], total: int, things: str) -> list[str]:
    return [f"{len(kept)} of {total:,} {things}"] if len(kept) < total else []


def _ordinal(field: str, values: Sequence[int]) -> Spec:
    """An axis of nodes or classes, which labels at most twelve of them."""
    labelled = list(values[:: math.ceil(len(values) / 12)])
    axis = {"values": labelled, "labelAngle": 0, "ticks": False, "labelPadding": 4}
    return {"field": field, "type": "ordinal", "title": field.capitalize(), "axis": axis}


def _named(numbers: list[int], names: list[str]) -> Spec:
    """Makes an axis show each number's name. The names are quoted, since Vega evaluates the expression."""
    place = f"indexof({json.dumps(numbers)}, datum.value)"
    return {"labelExpr": f"{json.dumps(names)}[{place}]", "labelAngle": -45, "labelLimit": 80}


def _heat_map(
    title: str,
    notes: list[str],
    cells: NDArray[Any],
    places: dict[str, list[int]],
    across: Spec,
    colour: Spec,
) -> Spec:
    """`cells` has a row for each node, and `places` says where its columns go."""
    nodes = _sample(len(cells), MOST_NODES)
    subtitle = "; ".join(notes + _sample_note(nodes, len(cells), "nodes")) or "Training samples"
    data = columns(*({"node": node, **places, "value": rounded(cells[node])} for node in nodes))
    data["transform"].append({"filter": "isValid(datum.value)"})
    y = _ordinal("node", nodes) | {"scale": {"domain": nodes}}
    tooltip = [{"field": "node"}, quantity("value", format=".4~r")]
    # Without an outline in its own colour, the gaps between the cells would show as lines.
    outline = {"stroke": {"expr": "scale('color', datum.value)"}, "strokeWidth": 0.5}
    drawn = layer({"type": "rect", "aria": False, **outline}, **across, y=y, color=colour, tooltip=tooltip)
    return chart(title, subtitle, _WIDTH, _HEIGHT, **data, **drawn)
