"""The Algorithm seam: one node's side of a round, written against `Peers`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

import torch
from torch import Tensor

from gossiplab_node.algorithms.consensus_step import consensus_step
from gossiplab_node.compression import Compressor, Payload, build_compressor
from gossiplab_node.compression.sparse import pack_sparse, unpack_sparse
from gossiplab_node.config.algorithm import AlgorithmConfig, AlgorithmSpec
from gossiplab_node.generators import seeded
from gossiplab_node.plugins import is_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology import Graph, Neighbourhood
from gossiplab_node.topology.outage import Outage

SILENCE = b""
"""The payload of a node that has nothing to say. Its envelope is still sent, and counted."""

PIECE = 1 << 20
"""Values in a piece of a large model. They fill one frame of a link."""

T = TypeVar("T")


class Peers(Protocol):
    """A node's links, as its algorithm sees them. Every payload is counted, and slowed as the link is.

    Example:
        >>> received = await peers.exchange({right: payload}, [left])
    """

    async def exchange(self, send: Mapping[int, Payload], receive: Iterable[int]) -> dict[int, Payload]:
        """Sends a payload to each node of `send`, and returns the next one from each node of `receive`.

        A payload must not change after it is sent, and must be received in the round in which it was sent.
        """


@dataclass(frozen=True)
class Setting:
    """What all nodes know before the run, at no cost in traffic. It is an algorithm's `self.setting`.

    Example:
        >>> payload = self.setting.pack(self.weights)
        >>> share = self.setting.samples[self.node] / sum(self.setting.samples)
    """

    config: AlgorithmConfig
    graph: Graph
    seed: int
    samples: Sequence[int]
    """The size of each node's shard."""
    shapes: Sequence[torch.Size]
    """The tensors that `Algorithm.weights` is made of, in order."""
    input_shape: tuple[int, ...]
    steps: int
    steps_per_epoch: float
    shaped: bool = False
    """Whether any link is given a rate or a delay."""
    has_outages: bool = False
    """Whether a planned fault takes a node or a link away at some time."""
    _shared: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def shared(self, build: Callable[..., T], *arguments: object) -> T:
        """`build(setting, *arguments)`, made once for all the nodes of a worker. It must never change."""
        if (build, arguments) not in self._shared:
            self._shared[build, arguments] = build(self, *arguments)
        made: T = self._shared[build, arguments]
        return made

    def shared_values(self) -> Iterable[object]:
        """All that `shared` has made so far."""
        return self._shared.values()

    def pieces(self, vector: Tensor) -> tuple[Tensor, ...]:
        """Views of `vector` to exchange one after another, so that no node holds a copy of a large model.

        It stays whole on shaped links, where each piece would pay the delay, and under a sparse encoding.
        """
        whole = len(vector) <= PIECE or self.shaped or self.config.encoding not in (None, "dense")
        return (vector,) if whole else tuple(vector.split(PIECE))

    def pack(self, vector: Tensor) -> Payload:
        """A lossless copy, for sending."""
        return pack_sparse(vector, self.config.encoding or "dense")

    def unpack(self, payload: Payload, like: Tensor) -> Tensor:
        """What `pack` was given, on the device of `like`, whose length it must have."""
        vector = unpack_sparse(payload, len(like), like.device, self.config.encoding or "dense")
        # It may share the payload's memory with other receivers, and only our own code is known not to write to it.
        return vector.clone() if is_plugin(str(self.config.name)) else vector

    @cached_property
    def compressor(self) -> Compressor:
        assert self.config.compressor is not None
        return build_compressor(self.config.compressor, self.shapes)

    @cached_property
    def consensus_step(self) -> float:
        with seeded(derive_seed(self.seed, "consensus_step")):
            return consensus_step(self.config, self.compressor, self.graph, self.shapes, self.steps)


@dataclass(slots=True)
class Round:
    """The round that `communicate` is to carry out.

    Example:
        >>> send = dict.fromkeys(round.neighbourhood.targets, payload)
    """

    index: int
    """Counts from 0."""
    step: int
    """t, the step that was just made; it counts from 0."""
    lr: float
    """η at that step."""
    neighbourhood: Neighbourhood
    """This node's row of the mixing matrix, and its links, in this round."""
    outage: Outage
    """What planned faults have taken away. `neighbourhood` is already repaired for it."""


class Algorithm(ABC):
    """What one node does between its local steps. Each node has an instance of its own.

    The node makes `local_steps` optimizer steps and then awaits `communicate`, which changes the weights in place.
    What must be remembered goes in `state`, which checkpoints save. The global random generators are seeded for
    the node and the round.

    Args:
        node: This node's number.
        weights: The model's trainable parameters, as one flat vector.
        values: `weights`, followed by the float buffers, such as BatchNorm statistics.
        setting: What all nodes know before the run.

    Example:
        >>> class LazyGossip(Algorithm):
        ...     async def communicate(self, peers, round):
        ...         before = self.weights.clone()
        ...         await gossip(self.weights, self, peers, round.neighbourhood)
        ...         self.weights.lerp_(before, 0.5)
    """

    spec: ClassVar[AlgorithmSpec] = AlgorithmSpec()
    """Its settings, their defaults, its needs of the graph and its revision."""

    def __init__(self, node: int, weights: Tensor, values: Tensor, setting: Setting) -> None:
        self.node, self.weights, self.values, self.setting = node, weights, values, setting
        self.state = self.initial_state()

    def initial_state(self) -> dict[str, Tensor]:
        """Returns `state`. It is called while all nodes still hold the same weights."""
        return {}

    def trains(self, round: int) -> bool:
        """Whether this node makes the local steps that lead up to the round with that index."""
        return True

    def lr_factor(self) -> float:
        """What the learning rate of this node's next local steps is multiplied by."""
        return 1

    def adjust(self, gradient: Tensor) -> None:  # noqa: B027
        """May change the gradient, which is laid out like `weights`, in place before each optimizer step."""

    @abstractmethod
    async def communicate(self, peers: Peers, round: Round) -> None:
        """Exchanges with the peers, and writes the result into `weights` or `values`."""

    def figures(self) -> dict[str, float]:
        """Figures for this node's row of metrics.csv, as columns `algorithm_<name>`. The names must never vary."""
        return {}
