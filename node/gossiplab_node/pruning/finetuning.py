"""The `finetune` recovery: the federation goes on training a pruned model, under one mask.

Before each pruning the nodes average once. Then one of them selects what to keep, and the others take its
selection. Pruned weights are zero again after every step, so every later round sends only the rest.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.compression.streams import Flags
from gossiplab_node.config.pruning import FinetuneConfig
from gossiplab_node.config.schedule import Schedule
from gossiplab_node.errors import RunError
from gossiplab_node.models.modes import evaluating
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.tasks import Task
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.stepper import build_stepper

TEMPERATURE = 4
"""Softens both models' outputs in distillation (Hinton et al., 2015)."""


class Federation:
    """One node's dealings with the others. This base class is a node without peers."""

    leads = True
    """Whether this node selects what is kept."""
    algorithm: GuardedAlgorithm | None = None

    def attach(self, model: FlatModel) -> None:
        """Makes this the model that `average` works on."""

    async def agree(self, selection: Flags | None, size: int) -> Flags:
        """The selection of the node that leads, which alone gives one."""
        assert selection is not None
        return selection

    async def average(self, lr: float) -> None:
        """Runs one round of the algorithm, after steps at that rate."""


def total_steps(config: FinetuneConfig, task: Task) -> int:
    steps = config.epochs * task.steps_per_epoch if config.epochs else config.steps or task.steps / 4
    return max(1, round(steps))


def learning_rate(config: FinetuneConfig, task: Task) -> Schedule:
    highest = max(map(task.lr, range(0, task.steps, 1 + task.steps // 1000)))
    return config.lr or Schedule(name="cosine", scale=highest / 2, warmup=total_steps(config, task) // 10)


class _FineTuner(Learner):
    """A learner whose pruned weights stay zero, and whose batches go on where the training's ended."""

    def __init__(
        self, node: int, pruner: Pruner, teacher: nn.Module, config: FinetuneConfig, task: Task
    ) -> None:
        super().__init__(node, pruner.model, task)
        self._pruner, self._teacher, self._distill = pruner, teacher, config.distill
        self._steps, self._schedule = total_steps(config, task), learning_rate(config, task)

    def seed(self, step: int) -> None:
        self.task.reseed("finetune", self.node, step)

    def batch(self, step: int) -> Any:
        return super().batch(self.task.steps + step)

    def closed_form(self, step: int) -> None:
        """The task's closed form knows neither the teacher nor these batches."""

    def loss(self, batch: Any) -> Tensor:
        if not self._distill:
            return super().loss(batch)
        divergences = []

        def student(*inputs: Tensor) -> Any:
            copies = [x.clone() for x in inputs]  # a model may write to its inputs
            outputs = self.model.module(*inputs)
            with torch.no_grad(), evaluating(self._teacher):
                targets = self._teacher(*copies)
            own, wanted = (F.log_softmax(scores.float() / TEMPERATURE, 1) for scores in (outputs, targets))
            divergences.append(TEMPERATURE**2 * F.kl_div(own, wanted, reduction="batchmean", log_target=True))
            return outputs

        loss = self.task.loss(student, batch)
        return (1 - self._distill) * loss + self._distill * divergences[0]

    def lr(self, step: int) -> float:
        return self._schedule.at(step, self._steps, self.task.steps_per_epoch)

    def finish_step(self, step: int, loss: Tensor | float) -> None:
        super().finish_step(step, loss)
        self._pruner.enforce()


async def finetune(
    pruner: Pruner,
    share: float,
    teacher: nn.Module,
    config: FinetuneConfig,
    task: Task,
    node: int,
    federation: Federation,
) -> None:
    """Prunes `pruner.model`, a copy of `teacher`, by `share`, and trains it. With 0 it only trains."""
    steps, stages, stepper = total_steps(config, task), config.stages if share else 1, build_stepper(task)
    # The cubic ramp of Zhu and Gupta (2017): most goes early, while there is the most to spare.
    shares = {k * steps // (2 * stages): share * (1 - (1 - (k + 1) / stages) ** 3) for k in range(stages)}
    stops = sorted({*range(0, steps, config.local_steps), *shares, steps})
    lr = task.lr(task.steps - 1)
    federation.attach(FlatModel(pruner.model, task.device))
    for start, stop in pairwise(stops):
        await federation.average(lr)
        if start > 0:
            pruner.enforce()  # a user's algorithm may have filled in what was pruned
        if start in shares:
            if share:
                selection = pruner.select(shares[start]) if federation.leads else None
                pruner.apply(await federation.agree(selection, pruner.choices))
            learner = _FineTuner(node, pruner, teacher, config, task)
            federation.attach(learner.model)
        await stepper.train(learner, range(start, stop), federation.algorithm)
        lr = learner.lr(stop - 1)
        if not (math.isfinite(learner.mean_loss) and learner.model.weights.sum().isfinite()):
            raise RunError(
                f"fine-tuning diverged on node {node} by step {stop}. Lower `pruning.finetune.lr`."
            )
    await federation.average(lr)
    pruner.enforce()
