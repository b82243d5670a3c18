"""Which algorithm can work on which graph."""

from collections.abc import Sequence

from gossiplab_node.config.algorithm import ALGORITHMS, AlgorithmSpec, Need
from gossiplab_node.errors import InputError
from gossiplab_node.topology.graph import QUICK_DENSE_NODES, Graph
from gossiplab_node.topology.kinds import torus_sides


def _unmet(need: Need, graph: Graph) -> str | None:
    """Says how the graph fails this need and how to put that right. `steady_mean` is checked with the faults."""
    if need == "connected" and graph.cut_off():
        apart = graph.cut_off()
        hint = " (nodes count from 0)" if apart == [0] else ""
        return f"it is disconnected: no link joins {_name_nodes(apart)} to the rest{hint}. Add edges, or use local"
    if need == "undirected" and graph.directed:
        return (
            "it is directed, and the algorithm needs symmetric weights. "
            "Use consensus or push_sum, or an undirected topology such as ring"
        )
    if need == "fixed" and graph.varies:
        return (
            "its links change every round, and the algorithm needs the same neighbours throughout. "
            f"Use {'consensus' if graph.directed else 'dpsgd'}, or a fixed topology such as ring"
        )
    if need == "ring" and not graph.ring_order():
        return "no cycle through all its nodes was found. Use ring, torus or complete, or add the edges 0-1-...-0"
    if need == "hub" and graph.hub() is None:
        return "no node is linked both ways to all the others, to act as the server. Use star or complete"
    if need == "strongly_connected" and _unheard(graph):
        return (
            f"it is not strongly connected: the data of {_name_nodes(_unheard(graph))} cannot reach all the others. "
            "Add edges that lead back, or use a topology such as exponential"
        )
    return None


def check_suitable(name: str, spec: AlgorithmSpec, graph: Graph) -> list[str]:
    """Raises InputError if the algorithm cannot work on `graph`. Returns what the user should know first."""
    lack = _lack(spec, graph)
    if lack:
        raise InputError(f"{name} cannot run on the topology {graph.name}: {lack}")
    if not spec.exchanges:
        return []
    notices = []
    if graph.config.kind == "torus" and graph.nodes > 3 and torus_sides(graph.nodes)[0] == 1:
        notices.append(f"{graph.nodes} is prime, so this torus has one row and is a ring.")
    if spec.mixes and not graph.keeps_mean():
        notices.append(_describe_bias(graph))
    if graph.config.weights is not None and not spec.mixes:
        notices.append(f"{name} uses the links of {graph.name}, but not its `weights`.")
    return notices


def suitable_algorithms(graph: Graph) -> list[str]:
    return [name for name, spec in ALGORITHMS.items() if not _lack(spec, graph)]


def _lack(spec: AlgorithmSpec, graph: Graph) -> str | None:
    return next(filter(None, (_unmet(need, graph) for need in spec.needs)), None)


def _describe_bias(graph: Graph) -> str:
    bias = "averaging favours some nodes' data, which push_sum would not"
    unheard = _unheard(graph)
    if unheard:
        bias = f"the data of {_name_nodes(unheard)} cannot reach all the other nodes"
    return (
        f"On {graph.name} with {graph.nodes} nodes, {bias}. "
        f"Influence after repeated averaging: {describe_influence(graph)}."
    )


def describe_influence(graph: Graph, most: int = 12) -> str:
    """Returns a text such as `node 0 100%, all others 0%`."""
    if graph.keeps_mean():
        return f"every node {100 / graph.nodes:.3g}%"
    if (len(graph.heard_by_all()) or graph.nodes) > QUICK_DENSE_NODES:
        return f"uneven (not computed above {QUICK_DENSE_NODES:,} nodes)"
    ranked = sorted(enumerate(graph.influence().round(12)), key=lambda entry: -entry[1])
    shown = [f"node {node} {100 * share:.3g}%" for node, share in ranked[:most] if share > 0]
    rest = ranked[len(shown) :]
    if rest:
        shown.append(f"all others {100 * sum(share for _, share in rest):.3g}%")
    return ", ".join(shown)


def _unheard(graph: Graph) -> list[int]:
    return sorted(set(range(graph.nodes)).difference(graph.heard_by_all()))


def _name_nodes(nodes: Sequence[int], most: int = 12) -> str:
    more = f" and {len(nodes) - most} more" if len(nodes) > most else ""
    return f"{'nodes' if len(nodes) > 1 else 'node'} {', '.join(map(str, nodes[:most]))}{more}"
