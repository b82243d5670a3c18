"""The Stepper seam: the one loop of local steps, for training and fine-tuning alike."""

from contextlib import nullcontext

import torch
from torch import Tensor

from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.errors import InputError
from gossiplab_node.extensions import load_subclass
from gossiplab_node.tasks import Task
from gossiplab_node.training.learner import Learner


class Stepper:
    """Makes the local steps of a worker's nodes, one node and one step at a time.

    All nodes of a worker share one stepper, so what it remembers of a node goes in `learner.state`.
    `train` is a coroutine, so that a subclass can wait until several nodes have asked, and step them together.
    The trial steps before a run come alone, with no `algorithm`.

    Args:
        task: The run's task.

    Example:
        >>> class Clipped(Stepper):
        ...     def backward(self, learner, step):
        ...         loss = super().backward(learner, step)
        ...         torch.nn.utils.clip_grad_norm_(learner.model.parameters, 1.0)
        ...         return loss
    """

    def __init__(self, task: Task) -> None:
        self.task = task

    async def train(self, learner: Learner, steps: range, algorithm: GuardedAlgorithm | None = None) -> None:
        """Makes these steps of one node. Its `algorithm` may scale the rate and adjust each gradient."""
        model = learner.model
        lr_factor = algorithm.lr_factor() if algorithm else 1
        for step in steps:
            learner.seed(step)
            loss = self.backward(learner, step)
            if algorithm and algorithm.adjusts:
                model.adjust_gradient(algorithm.adjust)
            learner.optimizer.step(lr_factor * learner.lr(step))
            # Gradients live for one step, so a worker holds one set however many nodes it hosts.
            model.drop_gradients()
            learner.finish_step(step, loss)
        model.reclaim()

    def backward(self, learner: Learner, step: int) -> Tensor | float:
        """Leaves the gradient of the step's batch in the model's parameters, and returns the batch's loss."""
        known = learner.closed_form(step)
        if known is not None:
            return known
        batch = learner.batch(step)
        with torch.autocast(self.task.device.type, torch.bfloat16) if self.task.bf16 else nullcontext():
            loss = learner.loss(batch)
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            found = (
                f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            )
            raise InputError(
                f"the loss must be the batch's mean, as one tensor with a gradient, but is {found}"
            )
        loss.backward()
        return loss.detach().float().reshape(())


def build_stepper(task: Task) -> Stepper:
    reference = task.config.stepper
    return (load_subclass("train.stepper", reference, Stepper) if reference else Stepper)(task)
