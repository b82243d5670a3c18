"""A topology file."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from gossiplab_node.config.link import LinkShape
from gossiplab_node.config.section import Section, one_of, spelling
from gossiplab_node.config.units import AsList, BitRate, Count, Memory, Share

UNDIRECTED_KINDS = ("ring", "complete", "star", "torus", "expander", "random_peers")
DIRECTED_KINDS = ("dag", "exponential", "one_peer_exponential")
KINDS = UNDIRECTED_KINDS + DIRECTED_KINDS
VARYING_KINDS = ("random_peers", "one_peer_exponential")


def _check_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"`{value}` is not a pair of nodes, such as [0, 1]")
    return value


NodeId = Annotated[int, Field(ge=0)]
Edge = Annotated[tuple[NodeId, NodeId], BeforeValidator(_check_pair)]


class SingleLink(LinkShape):
    """A link that differs from the experiment's `link`. Give `between`, or `sender` and `receiver`."""

    between: Edge | None = None
    """Two nodes; the link is set in both directions."""
    sender: NodeId | None = None
    """With `receiver`, one direction."""
    receiver: NodeId | None = None
    """With `sender`, one direction."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.sender, self.receiver].count(None) != (2 if self.between else 0):
            raise ValueError("give `between: [0, 1]`, or both `sender` and `receiver`")
        return self

    def directions(self) -> list[tuple[int, int]]:
        if self.between:
            return [self.between, self.between[::-1]]
        assert self.sender is not None and self.receiver is not None
        return [(self.sender, self.receiver)]


class Resources(Section):
    """What some nodes have. A later entry replaces what an earlier one set."""

    node: Annotated[tuple[NodeId, ...], AsList] | None = None
    """A node or a list of nodes; by default all."""
    uplink: BitRate | None = None
    """A rate that the node's outgoing links share."""
    cpus: Annotated[float, Field(gt=0)] | None = None
    """The container's limit in cores, such as 0.5."""
    memory: Memory | None = None
    """The container's limit, such as `2GiB`."""


class TopologyConfig(Section):
    """Who talks to whom. Give one of `kind`, `edges` and `edges_for`."""

    shorthand: ClassVar[str] = "kind"

    name: str = "ring"
    """A label for reports; by default the file's name."""
    kind: Annotated[str, one_of(*KINDS)] | None = None
    """A graph that is generated for any number of nodes."""
    degree: Count | None = None
    """Neighbours of a node in `expander` and `random_peers`; 4 by default."""
    edges: tuple[Edge, ...] | None = None
    """Pairs of nodes, counted from 0. On a directed graph the first sends to the second."""
    edges_for: dict[Count, tuple[Edge, ...]] | None = None
    """An edge list for each number of nodes."""
    directed: bool | None = None
    """Whether written-out edges go one way; by default they go both ways."""
    nodes: Count | None = None
    """Fixes the number of nodes. `edges` by themselves fix it at their highest node + 1."""
    weights: tuple[tuple[Share, ...], ...] | None = None
    """The mixing matrix W. Row i holds the weight that node i gives to each node, and sums to 1."""
    links: Annotated[tuple[SingleLink, ...], AsList] | None = None
    """Single links with their own rate, delay or jitter."""
    resources: Annotated[tuple[Resources, ...], AsList] | None = None
    """Uplinks, and limits on CPU and memory."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        value = super().expand(value)
        if not isinstance(value, dict):
            return value
        if any(value.get(key) is not None for key in ("edges", "edges_for")):
            return {"name": "custom"} | value
        kind = value.get("kind") or value.get("name", "ring")
        name = next((known for known in KINDS if spelling(known) == spelling(str(kind))), "custom")
        return {"name": name} | value | {"kind": kind}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.kind, self.edges, self.edges_for].count(None) != 2:
            raise ValueError("give only one of `kind`, `edges` and `edges_for`")
        if self.degree and self.kind not in ("expander", "random_peers"):
            raise ValueError("`degree` is only for the kinds expander and random_peers")
        if self.directed not in (None, self.is_directed):
            way = "directed" if self.is_directed else "undirected"
            raise ValueError(f"the kind {self.kind} is always {way}; for another graph, write out `edges`")
        if self.weights is not None and self.varies:
            raise ValueError(f"{self.kind} changes every round, so it cannot take `weights`")
        return self

    @property
    def is_directed(self) -> bool:
        return self.kind in DIRECTED_KINDS if self.kind else bool(self.directed)

    @property
    def varies(self) -> bool:
        return self.kind in VARYING_KINDS

    @property
    def fixed_nodes(self) -> int | None:
        """The only number of nodes that this topology fits, if there is just one."""
        if self.nodes:
            return self.nodes
        if self.edges is not None:
            return max(map(max, self.edges), default=0) + 1
        if self.edges_for and len(self.edges_for) == 1:
            return next(iter(self.edges_for))
        return len(self.weights) if self.weights else None
