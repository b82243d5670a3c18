"""Makes a run's initial model, anew for each node and each pruned cell.

A copy would not do: `copy.deepcopy` drops a tensor's hooks, and leaves a closure pointing at the original.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError
from gossiplab_node.models.modes import evaluating, start_training
from gossiplab_node.models.own import digest, shared_tensor
from gossiplab_node.models.strides import dropping_idle_strides, guard_narrow_shortcuts
from gossiplab_node.plugins import is_plugin, load_plugin

if TYPE_CHECKING:
    from gossiplab_node.tasks.task import Task

UNREPEATABLE = (
    "model: it starts from other weights each time that it is built, but all nodes must start alike. "
    "Draw them from the global generator of torch, NumPy or `random`, which the experiment's seed decides"
)


class ModelBuilder:
    def __init__(self, task: "Task") -> None:
        self._task = task
        self.function: Callable[..., nn.Module] | None = None
        """The user's function that builds the next model."""
        self._runs_file_again = self._is_checked = False
        self._takes_floats = not task.has_own_model
        self._strides: dict[str, tuple[int, ...]] | None = None
        """The strides of the model's convolutions, once a model has been tried out."""

    def _check(self) -> None:
        """Finds out once, on models that are then dropped, how the model must be built and fed."""
        if self._is_checked:
            return
        task, self._is_checked = self._task, True
        if task.dataset.input_type == "int64" and task.has_own_model:
            try:
                self._try_out(self._call())
            except (RuntimeError, TypeError):  # an embedding needs integers, and a linear layer refuses them
                self._takes_floats = True
        if self._takes_floats and not task.dataset.exact_in_float32:
            raise InputError(
                "data: its inputs are integers too large for float32, where some would merge, and the model does "
                "not take them as integers; scale them yourself, or give a model that does, as nn.Embedding does"
            )
        if task.has_own_model and self._difference():
            # The file keeps the model, a layer or a generator in a global. Each model then gets globals of its own.
            self._runs_file_again = True
            difference = self._difference()
            if difference:
                raise InputError(difference)

    def build(self) -> nn.Module:
        """A new model, with the same weights every time, and with each layer in the mode that it trains in."""
        self._check()
        model = self._call()
        # A user's `forward` may change the model, so it is called again only if lazy layers need their shapes.
        is_lazy = any(map(nn.parameter.is_lazy, (*model.parameters(), *model.buffers())))
        if is_lazy or self._strides is None:
            self._try_out(model)
        for name, layer in model.named_modules():
            if isinstance(layer, nn.Conv2d):
                layer.stride = (self._strides or {}).get(name, layer.stride)
        guard_narrow_shortcuts(model)
        return model

    def model_input(self, inputs: Tensor) -> Tensor:
        """A user's model gets what a DataLoader would give it: a contiguous batch of its own.

        `x.view(len(x), -1)` fails on channels_last, and `x -= 1` would change the test set for later evaluations.
        """
        self._check()
        if self._takes_floats:
            inputs = inputs.float()
        return inputs.clone(memory_format=torch.contiguous_format) if self._task.has_own_model else inputs

    def _call(self) -> nn.Module:
        task, name = self._task, self._task.experiment.model.name
        if is_plugin(name):
            task.reseed("plugins")
            self.function = load_plugin(name, fresh=self._runs_file_again)
        task.reseed("model")
        return start_training(task.build().to(task.device))

    def _difference(self) -> str | None:
        """Builds two models, and says what keeps them from being equal and apart."""
        one, other = self._try_out(self._call()), self._try_out(self._call())
        shared = shared_tensor(one, other)
        if shared:
            return f"model: every model that it builds holds the same tensor `{shared}`; give each its own"
        return UNREPEATABLE if digest(one) != digest(other) else None

    def _try_out(self, model: nn.Module) -> nn.Module:
        """Passes two samples through the model, checks its outputs, and notes which strides change nothing."""
        inputs = self.model_input(next(self._task.dataset.evaluation("test", 2))[0])
        dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), inputs.dtype)
        with torch.no_grad(), evaluating(model), dropping_idle_strides(model):
            outputs = model(inputs.to(dtype) if inputs.is_floating_point() else inputs)
        self._task.check_outputs(outputs, len(inputs))
        layers = model.named_modules()
        self._strides = {name: layer.stride for name, layer in layers if isinstance(layer, nn.Conv2d)}
        return model
