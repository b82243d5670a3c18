"""Stops a run whose weights have blown up, and names the key that is most likely to blame."""

import math

import torch

from gossiplab_node.errors import RunError
from gossiplab_node.training.learner import Learner

# No model that learns has a weight this large, and one that diverges passes it long before float32 overflows.
_HUGE = 1e6


def check_convergence(learner: Learner, step: int) -> None:
    low, high = torch.aminmax(learner.model.weights)
    largest = max(-float(low), float(high))
    if not largest < _HUGE:
        raise divergence_error(learner, step, f"its largest weight is {largest:.3g}")
    if not math.isfinite(learner.mean_loss):
        raise divergence_error(learner, step, f"its loss is {learner.mean_loss}")


def divergence_error(learner: Learner, step: int, symptom: str) -> RunError:
    experiment = learner.task.experiment
    advice = "Lower `train.lr`."
    if isinstance(gamma := experiment.algorithm.consensus_step, float):
        advice = (
            f"Lower `algorithm.consensus_step` (now {gamma:g}) or leave it at `auto`; else lower `train.lr`."
        )
    return RunError(f"training diverged on node {learner.node} by step {step}: {symptom}. {advice}")
