"""Fails a run that has diverged, and names the key that is most likely to blame.

Weights that have blown up stop the run at once. A consensus step that is a little too large ruins the models
long before that, but a high loss alone proves nothing: it can fall again, and unscaled inputs give one to a
model that classifies well. So a ruined model fails the run only at its last step. So does a dead one, whose
loss once leapt and has only come back to that of a guess, as it does when a large step has switched off every ReLU.
"""

import math

import torch

from gossiplab_node.errors import RunError
from gossiplab_node.tasks.evaluation import batches, measuring
from gossiplab_node.training.learner import Learner

# No model that learns has a weight this large, and one that diverges passes it long before float32 overflows.
_HUGE = 1e6
# A dead model's loss has leapt to this many times its first one, and ends above this share of that.
_LEAP, _LOSS_LEFT = 2, 0.25
# A deep model's loss often leaps in its first steps, so a shorter run is not judged.
_SETTLING_STEPS = 300


def check_convergence(learner: Learner, step: int) -> None:
    low, high = torch.aminmax(learner.model.weights)
    largest = max(-float(low), float(high))
    if not largest < _HUGE:
        raise divergence_error(learner, step, f"its largest weight is {largest:.3g}")
    if not math.isfinite(learner.mean_loss):
        raise divergence_error(learner, step, f"its loss is {learner.mean_loss}")
    if step == learner.task.steps and step >= _SETTLING_STEPS and _has_collapsed(learner):
        symptom = f"its loss is {learner.mean_loss:.3g}, and its model is hardly better than a guess"
        raise divergence_error(learner, step, symptom)


def _has_collapsed(learner: Learner) -> bool:
    task, model = learner.task, learner.model.module
    first, worst, latest = learner.losses()
    leapt = worst > _LEAP * first > 0 and latest > _LOSS_LEFT * first
    task.reseed("evaluation")
    with measuring(model, task):
        return task.has_collapsed(model, batches(task, "train", 1000), learner.mean_loss, leapt)


def divergence_error(learner: Learner, step: int, symptom: str) -> RunError:
    advice = "Lower `train.lr`."
    gamma = learner.task.experiment.algorithm.consensus_step
    if isinstance(gamma, float):
        advice = (
            f"Lower `algorithm.consensus_step` (now {gamma:g}) or leave it at `auto`; else lower `train.lr`."
        )
    elif gamma == "auto":
        advice = "Lower `train.lr`; else set `algorithm.consensus_step` to a small number."
    return RunError(f"training diverged on node {learner.node} by step {step}: {symptom}. {advice}")
