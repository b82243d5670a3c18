"""The learning problem: what a worker builds once from the experiment, and all of its nodes share."""

import random
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.data.dataset import Dataset
from gossiplab_node.errors import InputError
from gossiplab_node.models import build_model
from gossiplab_node.plugins import is_plugin, load_plugin, split_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.training.strides import dropping_idle_strides, guard_narrow_shortcuts

Measure = Callable[[Tensor, Tensor], Tensor]


class Task:
    def __init__(self, experiment: Experiment, data: Path, device: torch.device) -> None:
        self.experiment, self.config, self.device = experiment, experiment.train, device
        self._has_plugins = any(experiment.plugins())
        self.dataset = Dataset(data, experiment.data, experiment.nodes, experiment.seed, device)
        self.samples = [len(shard) for shard in self.dataset.split.shards]
        self.steps_per_epoch = max(1.0, fmean(self.samples) / self.config.batch_size)
        self.steps = self.config.total_steps(self.steps_per_epoch)

        self.reseed("plugins")
        loss = self.config.loss
        self.loss: Measure = load_plugin(loss) if is_plugin(loss) else nn.functional.cross_entropy
        self.metrics: dict[str, Measure] = {
            split_plugin(metric)[1]: load_plugin(metric) for metric in self.config.metrics
        }

    def lr(self, step: int) -> float:
        return self.config.lr.at(step, self.steps, self.steps_per_epoch)

    def eval_samples(self, step: int) -> int | None:
        """The last evaluation is always a whole one."""
        return self.config.eval_samples if step < self.steps else None

    def reseed(self, *purpose: int | str) -> None:
        """Seeds the process-wide generators. A node does so whenever it takes its turn on the thread."""
        seed = derive_seed(self.experiment.seed, *purpose)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if self._has_plugins:  # our own code draws from neither of these
            random.seed(seed)
            np.random.seed(seed % 2**32)

    def initial_model(self) -> nn.Module:
        """The model that every node starts from."""
        self.reseed("model")
        model = build_model(self.experiment.model, self.dataset.input_shape, self.dataset.classes)
        inputs, _ = next(iter(self.dataset.evaluation("test", 2)))
        dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), inputs.dtype)
        with torch.no_grad(), dropping_idle_strides(model):  # this also gives lazy layers their shapes
            outputs = model.to(self.device).eval()(inputs.to(dtype))
        expected = (len(inputs), self.dataset.classes)
        if not isinstance(outputs, Tensor) or outputs.shape != expected:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(
                f"model: it must return a score for each class, {expected}, but returned {found}"
            )
        guard_narrow_shortcuts(model)
        return model.train()
