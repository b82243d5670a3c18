"""The learning problem: the model, the batches, the loss and the evaluation."""

from pathlib import Path

import torch

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.objective import Objective
from gossiplab_node.extensions import load_subclass
from gossiplab_node.generators import seeded
from gossiplab_node.plugins import is_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.tasks.classification import Classification
from gossiplab_node.tasks.softmax import SoftmaxRegression
from gossiplab_node.tasks.task import Task

__all__ = ["Classification", "Objective", "Task", "build_task"]


def build_task(experiment: Experiment, data: Path, device: torch.device) -> Task:
    """The experiment's task on the prepared `data`."""
    kind: type[Task] = SoftmaxRegression if SoftmaxRegression.suits(experiment, device) else Classification
    if experiment.task and is_plugin(experiment.task):
        with seeded(derive_seed(experiment.seed, "plugins")):
            kind = load_subclass("task", experiment.task, Task)  # type: ignore[type-abstract]
    return kind(experiment, data, device)
