"""Decides whether a SPARQ-SGD node sends in this round.

The paper's rule (Singh et al. 2023, algorithm 1) sends when the drift ‖y − x̂‖² is above c·η². A useful c
depends on the model, the data's scale and the compressor, by orders of magnitude.

`adaptive` needs no c. It ranks the drift among the node's recent ones, from 0 (smallest) to 1 (largest), and
steers a cut-off on that rank by the error in the share s of silent rounds:

    silent = rank < cutoff
    cutoff += GAIN · (s − silent)

A rank has no scale. Since it lies in [0, 1], the cut-off stays within GAIN of that range, so over any T
rounds the silent ones number s·T ± (1/GAIN + 1), whatever the drift does. When the drift only rises or only
falls, they are evenly spaced.
"""

import math

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.config.algorithm import Trigger

# Long enough to rank finely, and short enough that a trend hides little of the variation between rounds.
WINDOW = 8
# Less would follow the ranks more closely, but allow longer silences, during which neighbours overshoot.
GAIN = 0.25


def should_send(config: Trigger, state: dict[str, Tensor], drift: float, threshold: float, lr: float) -> bool:
    """`drift` is ‖y − x̂‖², `threshold` is c_t and `lr` is η_t. `adaptive` keeps its memory in `state`."""
    if not math.isfinite(drift):
        return True  # silence would hide a divergence
    if config.name != "adaptive":
        return threshold == 0 or drift > threshold * lr**2
    cutoff, *recent = state["trigger"].tolist() if "trigger" in state else [config.silent]
    rank = len([past for past in recent if past < drift]) / len(recent) if recent else 1
    silent = rank < cutoff
    cutoff += GAIN * (config.silent - silent)
    state["trigger"] = torch.from_numpy(np.array([cutoff, drift, *recent[: WINDOW - 1]]))
    return not silent
