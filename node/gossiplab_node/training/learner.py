"""One node's model, and its local steps on its own shard."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.training import softmax
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.hardware import uses_bf16
from gossiplab_node.training.optimizers import build_optimizer
from gossiplab_node.training.task import Task


class Learner:
    def __init__(self, node: int, module: nn.Module, task: Task) -> None:
        self.node, self.task = node, task
        self.model = FlatModel(module, task.device)
        self.bf16 = uses_bf16(task.config, module, task.device)
        written_out = softmax.applies_to(task) and not self.bf16
        self._closed_form = softmax.SoftmaxGradient(*self.model.parameters) if written_out else None
        self._optimizer = build_optimizer(self.model.parameters, task.config)
        self._loss_sum = torch.zeros((), device=task.device)  # stays on the device: no step waits for it
        self._loss_count, self._loss_window_open = 0, True

    def train(self, steps: range, lr_factor: float = 1) -> None:
        task, model = self.task, self.model
        if not self._loss_window_open:
            self._loss_sum.zero_()
            self._loss_count, self._loss_window_open = 0, True
        for step in steps:
            task.reseed("step", self.node, step)
            # Gradients live for one step, so a worker holds one set however many nodes it hosts.
            loss, gradients = self._gradients(step)
            self._optimizer.step(gradients, lr_factor * task.lr(step))
            self._loss_sum.add_(loss)
        self._loss_count += len(steps)
        model.reclaim_buffers()

    def _gradients(self, step: int) -> tuple[Tensor | float, Sequence[Tensor | None]]:
        task, model = self.task, self.model
        if self._closed_form:
            return self._closed_form(*task.dataset.batch_arrays(self.node, step, task.config.batch_size))
        inputs, labels = task.dataset.batch(self.node, step, task.config.batch_size)
        with torch.autocast(task.device.type, torch.bfloat16) if self.bf16 else nullcontext():
            loss = task.loss(model.module(inputs), labels)
        return loss.detach(), torch.autograd.grad(loss, model.parameters, allow_unused=True)

    @property
    def mean_loss(self) -> float:
        """Over the batches of the last window that had any."""
        return float(self._loss_sum) / max(1, self._loss_count)

    def close_loss_window(self) -> None:
        self._loss_window_open = False

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": dict(self.model.module.state_dict()),
            "optimizer": self._optimizer.state_dict(),
            "loss": [self._loss_sum, self._loss_count, self._loss_window_open],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.module.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._loss_sum.copy_(state["loss"][0])
        self._loss_count, self._loss_window_open = state["loss"][1:]
