"""Turns a topology's description into a graph, or says why it gives none."""

from collections.abc import Iterable, Sequence

from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology import kinds
from gossiplab_node.topology.fixed import FixedGraph
from gossiplab_node.topology.graph import Graph, check_link_count
from gossiplab_node.topology.varying import OnePeerExponential, RandomPeers

DEFAULT_DEGREE = 4


def build_graph(config: TopologyConfig, nodes: int, seed: int) -> Graph:
    """Returns the graph that `config` describes. The same arguments give the same graph in every process."""
    if config.fixed_nodes not in (None, nodes):
        raise InputError(
            f"{config.name} is written for {config.fixed_nodes} nodes (counted from 0), not {nodes}; "
            "leave `nodes` out, or choose a topology that fits any number, such as ring"
        )
    graph: Graph
    if config.kind == "random_peers":
        graph = RandomPeers(config, nodes, _degree(config, nodes), seed)
    elif config.varies:
        graph = OnePeerExponential(config, nodes)
    else:
        graph = FixedGraph(config, _targets(config, nodes, seed))
    if config.weights is not None:
        _check_weights(config.weights, graph)
    for link in config.links or ():
        if not any(graph.has_link(*direction) for direction in link.directions()):
            sender, receiver = link.directions()[0]
            raise InputError(f"`links` sets the link from {sender} to {receiver}, which {config.name} lacks")
    for entry in config.resources or ():
        _check_ids("resources", entry.node or (), nodes)
    return graph


def _targets(config: TopologyConfig, nodes: int, seed: int) -> Sequence[Iterable[int]]:
    if config.kind is None:
        return _written_out(config, nodes)
    if config.kind == "complete":
        check_link_count(config.name, nodes, nodes * (nodes - 1))
    if config.kind == "expander":
        degree = _degree(config, nodes)
        if degree < min(3, nodes - 1):
            raise InputError("an expander needs a `degree` of at least 3; with 2 it would be a ring")
        formula = kinds.expander(nodes, degree, seed)
    else:
        formula = kinds.FORMULAS[config.kind]
    return [formula(node, nodes) for node in range(nodes)]


def _written_out(config: TopologyConfig, nodes: int) -> list[list[int]]:
    lists = {nodes: config.edges or ()} if config.edges_for is None else config.edges_for
    if nodes not in lists:
        raise InputError(
            f"{config.name} has graphs for {', '.join(map(str, sorted(lists)))} nodes, not for {nodes}; "
            f"choose one of those, or a topology that fits any number, such as "
            f"{'dag' if config.is_directed else 'ring'}"
        )
    targets: list[list[int]] = [[] for _ in range(nodes)]
    for sender, receiver in lists[nodes]:
        _check_ids("edges", (sender, receiver), nodes)
        targets[sender].append(receiver)
        if not config.is_directed:
            targets[receiver].append(sender)
    return targets


def _degree(config: TopologyConfig, nodes: int) -> int:
    """If there are too few nodes for the degree, each node has all the others as neighbours."""
    degree = min(config.degree or DEFAULT_DEGREE, nodes - 1)
    if degree * nodes % 2:
        raise InputError(f"no graph gives each of {nodes} nodes {degree} neighbours; make one of them even")
    check_link_count(config.name, nodes, degree * nodes)
    return degree


def _check_ids(key: str, ids: Iterable[int], nodes: int) -> None:
    highest = max(ids, default=0)
    if highest >= nodes:
        raise InputError(f"`{key}` names node {highest}, but the {nodes} nodes count from 0 to {nodes - 1}")


def _check_weights(weights: Sequence[Sequence[float]], graph: Graph) -> None:
    if {len(weights), *map(len, weights)} != {graph.nodes}:
        raise InputError(f"`weights` must have {graph.nodes} rows of {graph.nodes} numbers")
    for node, row in enumerate(weights):
        if abs(sum(row) - 1) > 1e-6:
            raise InputError(
                f"`weights`: row {node} sums to {sum(row):.7g}, not 1; a third can be written 1/3"
            )
        for other, weight in enumerate(row):
            entry = f"`weights`: node {node} gives node {other} the weight {weight:g}"
            if other != node and (weight > 0) != graph.has_link(other, node):
                raise InputError(f"{entry}, but {'no' if weight else 'a'} link leads from {other} to {node}")
            if not graph.directed and weight != weights[other][node]:
                raise InputError(
                    f"{entry} and gets {weights[other][node]:g}; "
                    "on an undirected graph they must be equal, or mixing would move the mean"
                )
    if not any(row[node] for node, row in enumerate(weights)):
        raise InputError(
            "`weights`: the diagonal is all 0, so nodes could swap models for ever and never agree"
        )
