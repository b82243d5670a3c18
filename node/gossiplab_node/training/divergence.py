"""Fails a run that has diverged, and names the key that is most likely to blame.

Weights that have blown up stop the run at once. A consensus step that is a little too large ruins the models
long before that, but a high loss alone proves nothing: it can fall again, and unscaled inputs give one to a
model that classifies well. So a ruined model fails the run only at its last step. So does a dead one, whose
loss once leapt and has only come back to that of a guess, as it does when a large step has switched off every ReLU.
"""

import math
from statistics import fmean

import torch

from gossiplab_node.errors import RunError
from gossiplab_node.tasks.evaluation import accuracy, predict
from gossiplab_node.training.learner import Learner

# No model that learns has a weight this large, and one that diverges passes it long before float32 overflows.
_HUGE = 1e6
# A ruined model has this many times the loss of a guess, and corrects at most this share of a guess's errors.
_LOSS_OVER_GUESS, _GAIN_OVER_GUESS = 3, 0.15
# A dead model's loss has leapt to this many times its first one, and ends above this share of that. Its mean
# recall is at most this many times a guess's.
_LEAP, _LOSS_LEFT, _RECALL_OVER_GUESS = 2, 0.25, 1.5
# A deep model's loss often leaps in its first steps, so a shorter run is not judged.
_SETTLING_STEPS = 300


def check_convergence(learner: Learner, step: int) -> None:
    low, high = torch.aminmax(learner.model.weights)
    largest = max(-float(low), float(high))
    if not largest < _HUGE:
        raise divergence_error(learner, step, f"its largest weight is {largest:.3g}")
    if not math.isfinite(learner.mean_loss):
        raise divergence_error(learner, step, f"its loss is {learner.mean_loss}")
    if step == learner.task.steps and step >= _SETTLING_STEPS and (_is_ruined(learner) or _is_dead(learner)):
        symptom = f"its loss is {learner.mean_loss:.3g}, and it is hardly more accurate than a guess"
        raise divergence_error(learner, step, symptom)


def _is_dead(learner: Learner) -> bool:
    first, worst, latest = learner.marks.tolist()
    if not (worst > _LEAP * first > 0 and latest > _LOSS_LEFT * first):
        return False
    outputs, labels = predict(learner.model.module, learner.task, "train", most=1000)
    recalls = [accuracy(outputs[labels == label], labels[labels == label]) for label in labels.unique()]
    guess = 1 / len(recalls)
    return fmean(recalls) < min(_RECALL_OVER_GUESS * guess, guess + _GAIN_OVER_GUESS * (1 - guess))


def _is_ruined(learner: Learner) -> bool:
    task = learner.task
    classes = task.dataset.classes
    if task.config.loss != "cross_entropy" or learner.mean_loss <= _LOSS_OVER_GUESS * math.log(classes):
        return False
    errors = 1 - accuracy(*predict(learner.model.module, task, "train", most=1000))
    return errors > (1 - _GAIN_OVER_GUESS) * (1 - 1 / classes)


def divergence_error(learner: Learner, step: int, symptom: str) -> RunError:
    advice = "Lower `train.lr`."
    if isinstance(gamma := learner.task.experiment.algorithm.consensus_step, float):
        advice = (
            f"Lower `algorithm.consensus_step` (now {gamma:g}) or leave it at `auto`; else lower `train.lr`."
        )
    elif gamma == "auto":
        advice = "Lower `train.lr`; else set `algorithm.consensus_step` to a small number."
    return RunError(f"training diverged on node {learner.node} by step {step}: {symptom}. {advice}")
