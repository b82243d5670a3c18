"""Chooses γ, the consensus step of CHOCO-SGD and SPARQ-SGD."""

from gossiplab_node.compression import Compressor
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.topology import Graph


def consensus_step(config: AlgorithmConfig, compressor: Compressor, graph: Graph, size: int) -> float:
    """The γ that `config` asks for, for a model of `size` parameters."""
    if isinstance(config.consensus_step, float):
        return config.consensus_step
    delta, beta, omega = graph.spectral_gap, graph.beta, compressor.contraction
    if beta == 0:
        return 1.0
    if config.consensus_step == "theory":
        return (
            2
            * delta
            * omega
            / (64 * delta + delta**2 + 16 * beta**2 + 8 * delta * beta**2 - 16 * delta * omega)
        )
    return min(1.0, 0.7 * compressor.density / beta)
