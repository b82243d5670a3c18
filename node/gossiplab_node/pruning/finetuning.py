"""The `finetune` recovery: the federation goes on training a pruned model, under one mask.

Before each pruning the nodes average once. Then one of them selects what to keep, and the others take its
selection. Pruned weights are zero again after every step, so every later round sends only the rest.
"""

from contextlib import nullcontext
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gossiplab_node.compression.streams import Flags
from gossiplab_node.config.pruning import FinetuneConfig
from gossiplab_node.config.schedule import Schedule
from gossiplab_node.errors import RunError
from gossiplab_node.models.modes import evaluating
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.tasks.task import Task
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.optimizers import build_optimizer

TEMPERATURE = 4
"""Softens both models' outputs in distillation (Hinton et al., 2015)."""


class Federation(Protocol):
    """One node's dealings with the others."""

    @property
    def leads(self) -> bool:
        """Whether this node selects."""

    def lr_factor(self) -> float:
        """What the algorithm multiplies the learning rate of the next steps by."""

    async def agree(self, selection: Flags | None, size: int) -> Flags:
        """The selection of the node that leads, which alone gives one."""

    async def average(self, model: FlatModel) -> None: ...


class Alone:
    """The federation of a node without peers."""

    leads = True

    def lr_factor(self) -> float:
        return 1

    async def agree(self, selection: Flags | None, size: int) -> Flags:
        assert selection is not None
        return selection

    async def average(self, model: FlatModel) -> None:
        """The mean of one model is that model."""


def total_steps(config: FinetuneConfig, task: Task) -> int:
    steps = config.epochs * task.steps_per_epoch if config.epochs else config.steps or task.steps / 4
    return max(1, round(steps))


def learning_rate(config: FinetuneConfig, task: Task) -> Schedule:
    highest = max(map(task.lr, range(0, task.steps, 1 + task.steps // 1000)))
    return config.lr or Schedule(name="cosine", scale=highest / 2, warmup=total_steps(config, task) // 10)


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
    steps, lr = total_steps(config, task), learning_rate(config, task)
    stages = config.stages if share else 1
    # The cubic ramp of Zhu and Gupta (2017): most goes early, while there is the most to spare.
    shares = {k * steps // (2 * stages): share * (1 - (1 - (k + 1) / stages) ** 3) for k in range(stages)}
    model = FlatModel(pruner.model, task.device)
    for step in range(steps):
        if step in shares:
            await federation.average(model)
            if share:
                selection = pruner.select(shares[step]) if federation.leads else None
                pruner.apply(await federation.agree(selection, pruner.choices))
                model = FlatModel(pruner.model, task.device)
            optimizer = build_optimizer(model.parameters, task.config)

        task.reseed("finetune", node, step)
        inputs, labels = task.dataset.batch(node, task.steps + step, task.config.batch_size)
        with torch.autocast(task.device.type, torch.bfloat16) if task.bf16 else nullcontext():
            outputs = model.module(task.model_input(inputs))
            loss = task.loss(outputs, labels)
            if config.distill:
                distilled = _distillation(outputs, teacher, task.model_input(inputs))
                loss = (1 - config.distill) * loss + config.distill * distilled
        loss.backward()
        optimizer.step(federation.lr_factor() * lr.at(step, steps, task.steps_per_epoch))
        model.drop_gradients()
        pruner.enforce()
        model.reclaim()

        if (step + 1) % config.local_steps == 0 or step + 1 == steps:
            if not (loss.isfinite() and model.weights.sum().isfinite()):
                raise RunError(
                    f"fine-tuning diverged on node {node} by step {step + 1}. Lower `pruning.finetune.lr`."
                )
            if step + 1 not in shares:
                await federation.average(model)


def _distillation(outputs: Tensor, teacher: nn.Module, inputs: Tensor) -> Tensor:
    with torch.no_grad(), evaluating(teacher):
        targets = teacher(inputs)
    own, wanted = (F.log_softmax(scores.float() / TEMPERATURE, 1) for scores in (outputs, targets))
    return TEMPERATURE**2 * F.kl_div(own, wanted, reduction="batchmean", log_target=True)
