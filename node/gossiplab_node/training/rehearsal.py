"""Calls each of a run's plug-ins once, on a model that is then dropped, so that a mistake costs no training.

An algorithm needs its peers, so `training.node` rehearses that.
"""

import torch

from gossiplab_node.compression import build_compressor
from gossiplab_node.compression.plugin import PluginCompressor
from gossiplab_node.models.own import require_saved_whole
from gossiplab_node.plugins import is_plugin
from gossiplab_node.state.nested import take_apart
from gossiplab_node.tasks.evaluation import own_metrics, predict
from gossiplab_node.tasks.task import Task
from gossiplab_node.training.learner import Learner

_SAMPLES = 32


def rehearse(task: Task) -> None:
    if not any(task.experiment.plugins()):
        return
    learner = Learner(0, task.initial_model(), task)
    learner.train(range(1))
    take_apart(learner.state_dict())
    check_saved_model(learner)

    outputs, labels = predict(learner.model.module, task, "test", _SAMPLES)
    task.loss(outputs.clone(), labels)
    if task.metrics:
        own_metrics(task, *_as_if_trained(outputs, task))

    config = task.experiment.algorithm.compressor
    if config and is_plugin(config.name):
        compressor, receiver = (build_compressor(config, learner.model.shapes) for _ in range(2))
        assert isinstance(compressor, PluginCompressor) and isinstance(receiver, PluginCompressor)
        compressor.require_stateless(receiver, task.device)


def check_saved_model(learner: Learner) -> None:
    """Raises InputError if a new model with the learner's saved weights would compute something else."""
    task = learner.task
    if task.has_own_model:
        inputs, _ = next(task.dataset.evaluation("test", _SAMPLES))
        require_saved_whole(learner.model.module, task.initial_model(), task.model_input(inputs))


def _as_if_trained(outputs: torch.Tensor, task: Task) -> tuple[torch.Tensor, torch.Tensor]:
    """The whole test set's labels, and some real outputs rearranged so that most are right.

    A sound metric may fail on a sample that lacks a class, or on a model that never predicts one.
    """
    labels = torch.cat([labels for _, labels in task.dataset.evaluation("test", 1024)])
    rows = torch.arange(len(labels), device=labels.device)
    outputs = outputs[rows % len(outputs)]
    best, wanted = outputs.argmax(1), (labels + (rows % 7 == 6)) % outputs.shape[1]
    outputs[rows, best], outputs[rows, wanted] = outputs[rows, wanted], outputs[rows, best]
    return outputs, labels
