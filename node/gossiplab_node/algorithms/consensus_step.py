"""Chooses γ, the consensus step of CHOCO-SGD and SPARQ-SGD.

A node is pulled towards its neighbours by the gap between their public estimates, which lag behind the
weights. A pull that lasts too long overshoots. Let a node move by g = γ·(1 − w_ii) of the gap in each round,
and let each entry of its estimate be refreshed with probability p. After a wait of τ rounds the gap has
become 1 − g·τ times what it was, and the mean square of that is below 1 while

    g < 2·E[τ] / E[τ²] = 2p / (2 − p).

`auto` measures the p that a compressor is worth, takes off the silent rounds, and keeps the most strongly
pulled node at a share of this limit. studies/defaults compares it with a grid.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch

from gossiplab_node.compression import Compressor
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.errors import InputError
from gossiplab_node.topology import Graph

# Top-k of a share r measures p = 3r. Once all errors are equal it visits the entries in turn, τ = 1/r, and
# is stable only up to g = 2r: two thirds of the limit. The hub of a star comes close to that.
LASTING_SHARE = 0.6
# Overshoot compounds once for each time an entry is sent, so a run with V such visits can afford, and needs,
# HEADROOM / V^FADE more. Both are fitted to validation accuracy on MNIST, for softmax and an MLP.
HEADROOM, FADE = 2.2, 2 / 3

# The probe ends when it has seen enough entries sent for an error of 2%, or before it grows slow.
ENOUGH_SENT, MOST_DRAWS, MOST_ENTRIES = 2000, 256, 2**22


def consensus_step(
    config: AlgorithmConfig,
    compressor: Compressor,
    graph: Graph,
    shapes: Sequence[torch.Size],
    steps: float = math.inf,
) -> float:
    """γ for `steps` on tensors of `shapes`. All workers must have seeded torch alike."""
    match config.consensus_step:
        case float(given):
            return given
        case "theory":
            return _theory(graph.spectral_gap, graph.beta, compressor.contraction)
    pull = max(1 - graph.neighbourhood(node).weights[node] for node in range(graph.nodes))
    if pull == 0:
        return 1.0
    pull *= graph.nodes / (graph.nodes - 1)  # among few nodes, the others move as far to meet it
    # A fixed threshold needs no allowance: it ends the silence as soon as the drift grows.
    sending = 1 - config.trigger.silent if config.trigger and config.trigger.name == "adaptive" else 1
    refresh, density = _probe(compressor, [shape.numel() for shape in shapes if shape.numel()])
    p = sending * refresh
    # A low-rank update touches every entry but renews little of each. Other operators stay below this cap.
    visits = sending * min(density, 2 * refresh) * steps / (config.local_steps or 1)
    gamma = (LASTING_SHARE + HEADROOM / visits**FADE) * 2 * p / (2 - p) / pull
    return min(1.0, float(f"{gamma:.3g}"))  # short enough to type back in


def _theory(delta: float, beta: float, omega: float) -> float:
    """Theorem 1 of SPARQ-SGD."""
    divisor = 64 * delta + delta**2 + 16 * beta**2 + 8 * delta * beta**2 - 16 * delta * omega
    return 2 * delta * omega / divisor


def _probe(compressor: Compressor, sizes: list[int]) -> tuple[float, float]:
    """The refresh rate p that `compressor` is worth on its worst tensor, and the share of entries it sends.

    The errors are uniform, not Gaussian, since sending the largest first leaves them without a tail.
    """
    size, starts = sum(sizes), np.cumsum(sizes) - sizes
    sums, entries = np.zeros((len(sizes), 4)), 0
    while sums[:, -1].sum() < ENOUGH_SENT and entries < min(MOST_DRAWS * size, MOST_ENTRIES):
        error, update = torch.empty(size).uniform_(-1, 1), torch.zeros(size)
        compressor.compress(error)[1].add_to(update)
        e, q = error.numpy(), update.numpy()
        for column, (left, right) in enumerate(((e, e), (q, e), (q, q), (q != 0, True))):
            # Unlike a BLAS kernel, this sums in the same order on every processor.
            sums[:, column] += np.add.reduceat(left * right, starts, dtype=np.float64)
        entries += size
    whole, well_measured = sums.sum(axis=0), sums[sums[:, -1] >= ENOUGH_SENT / 2]
    refresh = min(_refresh(a / energy, b / energy) for energy, a, b, _ in (whole, *well_measured))
    return refresh, whole[-1] / entries


def _refresh(a: float, b: float) -> float:
    """p, from a = ⟨C(e), e⟩ and b = ‖C(e)‖² in units of ‖e‖².

    A round takes 2a − b off the squared error, and a small g puts g·b/a back. They balance at a·(2a − b)/b,
    which is the ratio itself for random-k.
    """
    if 2 * a <= b:
        raise InputError(
            f"`algorithm.compressor` leaves {1 - 2 * a + b:.3g} times the squared error that it is given, "
            "and compressed gossip needs less than 1; scale its output down, "
            "or set `algorithm.consensus_step` to a number"
        )
    overshoot = max(1.0, b / a)  # an update that is too long rings on all nodes in step, which adds up
    return min(1.0, a * (2 * a - b) / b / overshoot)
