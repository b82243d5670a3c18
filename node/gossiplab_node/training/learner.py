"""What one node trains: its model, its optimizer, its batches and its record of losses."""

from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.models.own import unsaved_state
from gossiplab_node.tasks import Task
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.optimizers import build_optimizer


class Learner:
    """One node's side of the local steps, which a `Stepper` makes. Fine-tuning is a subclass.

    Args:
        node: The node's number.
        module: Its model, whose tensors become views of the vector `self.model.values`.
        task: The run's task.

    Example:
        >>> learner = Learner(0, task.initial_model(), task)
        >>> await Stepper(task).train(learner, range(100))
    """

    def __init__(self, node: int, module: nn.Module, task: Task) -> None:
        self.node, self.task = node, task
        self.model = FlatModel(module, task.device)
        self.optimizer = build_optimizer(self.model.parameters, task.config)
        self.state: dict[str, Any] = {}
        """What a stepper keeps for this node. Checkpoints save it."""
        is_users = any(task.experiment.plugins())
        self._unsaved = unsaved_state(module, self.state, self.optimizer.attributes) if is_users else None
        # Losses stay on the device, so that no step waits for it.
        self._loss_sum = torch.zeros((), device=task.device)
        self._loss_count, self._loss_window_open = 0, True
        self._first, self._worst = torch.zeros(2, device=task.device)
        self._latest: Tensor | float = 0.0

    def seed(self, step: int) -> None:
        self.task.reseed("step", self.node, step)

    def batch(self, step: int) -> Any:
        return self.task.batch(self.node, step)

    def loss(self, batch: Any) -> Tensor:
        return self.task.loss(self.model.module, batch)

    def closed_form(self, step: int) -> Tensor | float | None:
        """The step's loss, with its gradient left in the parameters, if the task needs no autograd for that."""
        return self.task.backward(self.model.module, self.node, step)

    def lr(self, step: int) -> float:
        return self.task.lr(step)

    def finish_step(self, step: int, loss: Tensor | float) -> None:
        if not self._loss_window_open:
            self._loss_sum.zero_()
            self._loss_count, self._loss_window_open = 0, True
        self._loss_sum.add_(loss)
        self._loss_count += 1
        self._worst.clamp_(min=loss)
        self._latest = loss
        if step == 0:
            self._first.fill_(loss)

    @property
    def mean_loss(self) -> float:
        """The mean loss of the batches since the last evaluation or, if there were none, before it."""
        return float(self._loss_sum) / max(1, self._loss_count)

    def losses(self) -> tuple[float, float, float]:
        """The losses of the first batch, of the worst one and of the latest one."""
        return float(self._first), float(self._worst), float(self._latest)

    def close_loss_window(self) -> None:
        self._loss_window_open = False

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": dict(self.model.module.state_dict()),
            "optimizer": self.optimizer.state_dict(),
            "loss": [self._loss_sum, self._loss_count, self._loss_window_open],
            "frozen": [not parameter.requires_grad for parameter in self.model.parameters],
            "losses": self.losses(),
            "unsaved": self._unsaved.save() if self._unsaved else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.module.load_state_dict(state["model"])
        if self._unsaved and state.get("unsaved"):
            self._unsaved.restore(state["unsaved"])
        for parameter, is_frozen in zip(self.model.parameters, state.get("frozen", ()), strict=False):
            parameter.requires_grad_(not is_frozen)
        self.model.reclaim()
        self.optimizer.load_state_dict(state["optimizer"])
        self._loss_sum.copy_(state["loss"][0])
        self._loss_count, self._loss_window_open = state["loss"][1:]
        first, worst, self._latest = state.get("losses", (0.0, 0.0, 0.0))
        self._first.fill_(first)
        self._worst.fill_(worst)
