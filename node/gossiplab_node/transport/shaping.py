"""Works out when a message arrives over a slow link. It reads no clock, so it serves the real and the virtual.

A link carries one message at a time, at its rate. A node's uplink does the same for all of its links together.
A message has left when both are done with it, and arrives a delay later, but never before an earlier one.
"""

import random
from collections import defaultdict
from typing import Any

from gossiplab_node.config.link import LinkConfig, LinkShape
from gossiplab_node.seeds import derive_seed
from gossiplab_node.topology import Graph


def shapes_any(graph: Graph, config: LinkConfig) -> bool:
    """Whether the experiment or its topology says how long any message takes."""
    uplinks = (entry.uplink for entry in graph.config.resources or ())
    return bool(
        config.rate or config.delay or config.jitter or config.uplink or graph.config.links or any(uplinks)
    )


class Shaper:
    """All the outgoing links of one node."""

    def __init__(self, node: int, graph: Graph, config: LinkConfig, seed: int) -> None:
        self._node, self._graph, self._config, self._seed = node, graph, config, seed
        self._uplink = graph.uplink(node, config)
        self._uplink_free = 0.0
        self._shapes: dict[int, LinkShape] = {}
        self._free: dict[int, float] = defaultdict(float)
        self._last_arrival: dict[int, float] = defaultdict(float)

    def arrival(self, receiver: int, size: int, now: float, *message: int) -> float:
        """Returns when `size` bytes that are sent at `now` arrive. The numbers in `message` seed its jitter."""
        if receiver not in self._shapes:
            self._shapes[receiver] = self._graph.shape(self._node, receiver, self._config)
        shape, left = self._shapes[receiver], now
        if shape.rate:
            left = self._free[receiver] = max(now, self._free[receiver]) + 8 * size / shape.rate
        if self._uplink:
            self._uplink_free = max(now, self._uplink_free) + 8 * size / self._uplink
            left = max(left, self._uplink_free)
        delay = shape.delay or 0.0
        if shape.jitter:
            draw = random.Random(derive_seed(self._seed, "jitter", self._node, receiver, *message))
            delay = max(0.0, delay + draw.uniform(-shape.jitter, shape.jitter))
        self._last_arrival[receiver] = max(self._last_arrival[receiver], left + delay)
        return self._last_arrival[receiver]

    def state_dict(self) -> list[Any]:
        """The links' backlog."""
        return [self._uplink_free, self._free, self._last_arrival]

    def load_state_dict(self, state: list[Any]) -> None:
        if state:
            self._uplink_free = state[0]
            self._free.update(state[1])
            self._last_arrival.update(state[2])
