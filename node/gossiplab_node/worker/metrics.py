"""A worker's Prometheus metrics. docs/monitoring.md lists them.

Nothing is recorded during training: a scrape reads the counters, from the server's thread. It may catch a node
between two updates, so only the values rendered after the last step are consistent with each other.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import psutil
import torch
from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from gossiplab_node.training.counters import Counters

LINKS_PER_NODE = 64
"""A complete graph of 1,000 nodes would otherwise make a million series. A node's total counts every link."""

_HELP = {
    "step": "Local steps taken.",
    "away": "1 while a planned fault has taken the node out.",
    "rounds_total": "Rounds of communication.",
    "silent_rounds_total": "Rounds in which the node sent markers alone.",
    "sent_bytes_total": "Serialized messages sent, on all links.",
    "received_bytes_total": "Serialized messages received, on all links.",
    "link_bytes_total": "Serialized messages sent to one peer.",
    "payload_bytes_total": "Compressed updates sent, without envelopes and markers.",
    "dense_bytes_total": "What a float32 model on each of the node's links in each round would have taken.",
    "phase_seconds_total": "Time spent in compute, encode and wait.",
    "evaluation": "The figures of the last evaluation.",
    "memory_bytes": "Resident memory of the worker's process.",
    "gpu_memory_bytes": "GPU memory that the worker's torch has reserved.",
    "gpu_utilization_ratio": "Share of the time in which the worker's GPU was busy, with anyone's work.",
}

_Sample = tuple[str, dict[str, str], float]


class Metrics(Collector):
    """`counters` is keyed by node; `dense_bytes` is the float32 size of one whole model."""

    def __init__(
        self, run: str, worker: int, counters: Mapping[int, Counters], dense_bytes: int, device: torch.device
    ) -> None:
        self._labels = {"run": run, "worker": str(worker)}
        self._counters = counters
        self._dense_bytes = dense_bytes
        self._device = device
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def serve(self, host: str, port: int) -> int:
        """Answers scrapes until the process ends. Returns the port, which is a free one if `port` is 0."""
        server, _ = start_http_server(port, host, self._registry)
        return server.server_port

    def render(self) -> bytes:
        """What a scrape would get now."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families = {name: _family(name) for name in _HELP}
        for name, labels, value in self._samples():
            families[name].add_sample(f"gossiplab_{name}", self._labels | labels, value)
        return (family for family in families.values() if family.samples)

    def _samples(self) -> Iterator[_Sample]:
        for node, counters in list(self._counters.items()):
            yield from self._node_samples({"node": str(node)}, counters)
        yield "memory_bytes", {}, psutil.Process().memory_info().rss
        if self._device.type == "cuda":
            yield "gpu_memory_bytes", {}, torch.cuda.memory_reserved(self._device)
            # NVML's bindings may be missing, and their errors share no base class but Exception.
            with suppress(Exception):
                yield "gpu_utilization_ratio", {}, torch.cuda.utilization(self._device) / 100

    def _node_samples(self, node: dict[str, str], counters: Counters) -> Iterator[_Sample]:
        # dict() copies in one step, whereas a loop would fail if training added a key meanwhile.
        sent, received, latest = dict(counters.sent), dict(counters.received), dict(counters.latest)
        yield "step", node, counters.step
        yield "away", node, counters.away
        yield "rounds_total", node, counters.rounds
        yield "silent_rounds_total", node, counters.silent_rounds
        yield "sent_bytes_total", node, sum(sent.values())
        yield "received_bytes_total", node, sum(received.values())
        yield "payload_bytes_total", node, counters.payload_bytes
        yield "dense_bytes_total", node, counters.link_rounds * self._dense_bytes
        for peer, count in islice(sent.items(), LINKS_PER_NODE):
            yield "link_bytes_total", node | {"peer": str(peer)}, count
        yield "phase_seconds_total", node | {"phase": "compute"}, counters.compute_seconds
        yield "phase_seconds_total", node | {"phase": "encode"}, counters.encode_seconds
        yield "phase_seconds_total", node | {"phase": "wait"}, counters.wait_seconds
        # A user's metric may be called anything, so its name is a label's value.
        for figure, value in latest.items():
            yield "evaluation", node | {"figure": figure}, value


def _family(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"gossiplab_{name.removesuffix('_total')}", _HELP[name], kind)
