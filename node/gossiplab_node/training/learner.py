"""One node's model, and its local steps on its own shard."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError
from gossiplab_node.models.own import unsaved_state
from gossiplab_node.tasks import softmax
from gossiplab_node.tasks.task import Task
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.optimizers import build_optimizer


class Learner:
    def __init__(self, node: int, module: nn.Module, task: Task) -> None:
        self.node, self.task = node, task
        self.model = FlatModel(module, task.device)
        self._unsaved = unsaved_state(module) if task.has_own_model else None
        written_out = softmax.applies_to(task) and task.config.precision != "bf16"
        self._closed_form = softmax.SoftmaxGradient(*self.model.parameters) if written_out else None
        self._optimizer = build_optimizer(self.model.parameters, task.config)
        self._loss_sum = torch.zeros((), device=task.device)  # stays on the device: no step waits for it
        self._loss_count, self._loss_window_open = 0, True
        self.marks = torch.zeros(3, device=task.device)
        """The losses of the first batch, of the worst one and of the latest one."""
        self._first, self._worst, self._latest = self.marks

    def train(self, steps: range, lr_factor: float = 1) -> None:
        task, model = self.task, self.model
        if not self._loss_window_open:
            self._loss_sum.zero_()
            self._loss_count, self._loss_window_open = 0, True
        for step in steps:
            task.reseed("step", self.node, step)
            loss = self._backward(step)
            self._optimizer.step(lr_factor * task.lr(step))
            # Gradients live for one step, so a worker holds one set however many nodes it hosts.
            model.drop_gradients()
            self._loss_sum.add_(loss)
            self._worst.clamp_(min=loss)
            if step == 0:
                self._first.fill_(loss)
        if steps:
            self._latest.fill_(loss)
        self._loss_count += len(steps)
        model.reclaim()

    def _backward(self, step: int) -> Tensor | float:
        """Leaves the gradients of the step's batch in the parameters, and returns its loss."""
        task, model = self.task, self.model
        if self._closed_form:
            mean, gradients = self._closed_form(
                *task.dataset.batch_arrays(self.node, step, task.config.batch_size)
            )
            for parameter, gradient in zip(model.parameters, gradients, strict=True):
                parameter.grad = gradient
            return mean
        inputs, labels = task.dataset.batch(self.node, step, task.config.batch_size)
        with torch.autocast(task.device.type, torch.bfloat16) if task.bf16 else nullcontext():
            loss = task.loss(model.module(task.model_input(inputs)), labels)
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            found = (
                f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            )
            raise InputError(
                f"train.loss: it must return the batch's mean as one tensor with a gradient, but returned {found}"
            )
        loss.backward()
        return loss.detach().float().reshape(())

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
            "marks": self.marks,
            "unsaved": self._unsaved.save() if self._unsaved else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.module.load_state_dict(state["model"])
        if self._unsaved and state.get("unsaved"):
            self._unsaved.restore(state["unsaved"])
        self.model.reclaim()
        self._optimizer.load_state_dict(state["optimizer"])
        self.marks.copy_(state.get("marks", self.marks))
        self._loss_sum.copy_(state["loss"][0])
        self._loss_count, self._loss_window_open = state["loss"][1:]
