"""`gossiplab topology`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gossiplab_node.topology import Graph

_FORMATS = (".svg", ".png", ".pdf")
_MOST_NODES_SHOWN = 32


def topology(
    name_or_file: Annotated[
        str, typer.Argument(help="A shipped topology, such as ring, or a topology file.")
    ],
    nodes: Annotated[int | None, typer.Option(help="By default the file's own number, or 8.")] = None,
    seed: Annotated[int, typer.Option(help="The experiment's seed, for a random graph.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Also draw it into this .svg, .png or .pdf file.")] = None,
) -> None:
    """Draw a topology, and print its degrees, its spectral gap and each node's influence."""
    from gossiplab.configfile import load_graph
    from gossiplab.paths import expanded
    from gossiplab.report.graph import graph_spec, graph_text, write_figure
    from gossiplab_node.errors import InputError

    if out and out.suffix.lower() not in _FORMATS:
        raise InputError(f"--out {out}: the name must end in {', '.join(_FORMATS)}")
    graph = load_graph(name_or_file, nodes, seed)
    if graph.nodes <= _MOST_NODES_SHOWN:
        typer.echo(graph_text(graph) + "\n")
    typer.echo("\n".join(_facts(graph)))
    if graph.nodes <= _MOST_NODES_SHOWN:
        typer.echo("\n" + "\n".join(_table(graph)))
    if out:
        try:
            write_figure(graph_spec(graph), expanded(out))
        except OSError as error:
            raise InputError(f"cannot write {out}: {error.strerror}") from None
        typer.echo(f"\nWrote {out}")


def _facts(graph: Graph) -> Iterator[str]:
    from gossiplab_node.topology.graph import QUICK_DENSE_NODES
    from gossiplab_node.topology.suitability import describe_influence, suitable_algorithms

    def span(degrees: Sequence[int]) -> str:
        low, high = min(degrees), max(degrees)
        return str(low) if low == high else f"{low} to {high}, mean {sum(degrees) / len(degrees):.3g}"

    views = [graph.neighbourhood(node) for node in range(graph.nodes)]
    heard, told = [len(view.sources) for view in views], [len(view.targets) for view in views]
    way = "directed" if graph.directed else "undirected"
    changes = " in each round (the first is shown)" if graph.varies else ""
    links = sum(heard) if graph.directed else sum(heard) // 2
    yield f"{graph.name}: {graph.nodes:,} nodes, {links:,} {way} links{changes}"
    yield f"degree        {f'in {span(heard)}; out {span(told)}' if graph.directed else span(heard)}"
    if graph.varies or graph.nodes <= 2 * QUICK_DENSE_NODES:
        yield f"spectral gap  {graph.spectral_gap:.4g}"
    else:
        yield f"spectral gap  not computed above {2 * QUICK_DENSE_NODES:,} nodes"
    yield f"influence     {describe_influence(graph)}"
    yield f"algorithms    {', '.join(suitable_algorithms(graph))}"
    if graph.cut_off():
        yield "It is disconnected."


def _table(graph: Graph) -> Iterator[str]:
    yield "node   in  out  influence  hears"
    for node, share in enumerate(graph.influence()):
        view = graph.neighbourhood(node)
        hears = ", ".join(map(str, view.sources)) or "nobody"
        yield f"{node:4} {len(view.sources):4} {len(view.targets):4} {share:10.1%}  {hears}"
