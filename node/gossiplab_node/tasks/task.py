"""The learning problem: what a worker builds once from the experiment, and all of its nodes share."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.generators import seed_others, seed_torch
from gossiplab_node.hardware import uses_bf16
from gossiplab_node.plugins import is_plugin, load_plugin, split_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.tasks.builder import ModelBuilder
from gossiplab_node.tasks.dataset import Dataset

Measure = Callable[[Tensor, Tensor], Tensor]


class Task:
    def __init__(self, experiment: Experiment, data: Path, device: torch.device) -> None:
        self.experiment, self.config, self.device = experiment, experiment.train, device
        self._has_plugins = any(experiment.plugins())
        self.dataset = Dataset(data, experiment.data, experiment.nodes, experiment.seed, device)
        self.samples = [len(shard) for shard in self.dataset.split.shards]
        self.steps_per_epoch = max(1.0, fmean(self.samples) / self.config.batch_size)
        self.length = experiment.length(self.steps_per_epoch)
        self.steps = self.length.steps

        loss = self.config.loss
        self.loss: Measure = self._load(loss) if is_plugin(loss) else nn.functional.cross_entropy
        self.metrics: dict[str, Measure] = {
            split_plugin(metric)[1]: self._load(metric) for metric in self.config.metrics
        }
        builder = ModelBuilder(experiment.model, self.dataset, device, self.reseed)
        self.initial_model, self.model_input = builder.build, builder.model_input
        self.has_own_model = builder.is_users

    @cached_property
    def bf16(self) -> bool:
        """Whether local steps are in bf16. A run sets this, so that all its workers and attempts agree."""
        return uses_bf16(self.config, self.initial_model(), self.device)

    def _load(self, reference: str) -> Any:
        self.reseed("plugins")
        return load_plugin(reference)

    def lr(self, step: int) -> float:
        return self.config.lr.at(step, self.steps, self.steps_per_epoch)

    def eval_samples(self, step: int) -> int | None:
        """The last evaluation is always a whole one."""
        return self.config.eval_samples if step < self.steps else None

    def reseed(self, *purpose: int | str) -> None:
        """Seeds the process-wide generators. A node does so whenever it takes its turn on the thread."""
        seed = derive_seed(self.experiment.seed, *purpose)
        seed_torch(seed, self.device)
        if self._has_plugins:
            seed_others(seed)
