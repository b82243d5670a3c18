"""The update rule of a local step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.config.train import OptimizerConfig, TrainConfig
from gossiplab_node.errors import InputError
from gossiplab_node.extensions import with_options
from gossiplab_node.plugins import is_plugin, load_plugin

_TORCH = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


class Sgd:
    """The arithmetic of `torch.optim.SGD`, whose first use imports torch's compiler into every worker."""

    def __init__(self, parameters: Sequence[nn.Parameter], config: TrainConfig) -> None:
        self._parameters = parameters
        self._velocities = [torch.zeros_like(weight) for weight in parameters if config.momentum]
        self._config = config
        self.attributes: dict[str, Any] = {}

    def step(self, lr: float) -> None:
        """Applies the parameters' `.grad`. A parameter without one is left as it is."""
        momentum, weight_decay = self._config.momentum, self._config.weight_decay
        for index, parameter in enumerate(self._parameters):
            weight, gradient = parameter.data, parameter.grad
            if gradient is None:
                continue
            if weight_decay:
                gradient = gradient.add(weight, alpha=weight_decay)
            if momentum:
                velocity = self._velocities[index].mul_(momentum).add_(gradient)
                gradient = gradient.add(velocity, alpha=momentum) if self._config.nesterov else velocity
            weight.add_(gradient, alpha=-lr)

    def state_dict(self) -> list[Tensor]:
        return self._velocities

    def load_state_dict(self, state: list[Tensor]) -> None:
        for velocity, saved in zip(self._velocities, state, strict=True):
            velocity.copy_(saved)


class TorchOptimizer:
    """Any `torch.optim.Optimizer`. Its parameter groups keep the ratios of their learning rates."""

    def __init__(self, parameters: Sequence[nn.Parameter], config: TrainConfig) -> None:
        lr = config.lr.scale
        name, options = config.optimizer.name, config.optimizer.options
        if is_plugin(name):
            build = load_plugin(name)
        else:
            build = _TORCH[name]
            momentum = {"momentum": config.momentum, "nesterov": config.nesterov} if name == "sgd" else {}
            options = {"weight_decay": config.weight_decay, **momentum, **options}
        self._optimizer = with_options(name, build, ("parameters", "lr"), options)(list(parameters), lr)
        if not isinstance(self._optimizer, torch.optim.Optimizer):
            raise InputError(f"{name} returned {type(self._optimizer).__name__}, not a torch.optim.Optimizer")
        if any("initial_lr" in group for group in self._optimizer.param_groups):
            raise InputError(
                f"{name} has a scheduler, which nothing would step; give the schedule as `train.lr`"
            )
        self.attributes = vars(self._optimizer)
        self._ratios = [group["lr"] / lr if lr else 1 for group in self._optimizer.param_groups]

    def step(self, lr: float) -> None:
        for group, ratio in zip(self._optimizer.param_groups, self._ratios, strict=True):
            group["lr"] = lr * ratio
        self._optimizer.step()

    def state_dict(self) -> Any:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)


def build_optimizer(parameters: Sequence[nn.Parameter], config: TrainConfig) -> Sgd | TorchOptimizer:
    return (Sgd if config.optimizer == OptimizerConfig() else TorchOptimizer)(parameters, config)
