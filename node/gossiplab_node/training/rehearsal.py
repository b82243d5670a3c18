"""Calls each of a run's plug-ins once, on a model that is then dropped, so that a mistake costs no training.

An algorithm needs its peers, so `training.node` rehearses that.
"""

import math

from gossiplab_node.compression import build_compressor
from gossiplab_node.compression.plugin import PluginCompressor
from gossiplab_node.errors import InputError
from gossiplab_node.models.own import differences
from gossiplab_node.plugins import is_plugin
from gossiplab_node.state.nested import take_apart
from gossiplab_node.tasks import Task
from gossiplab_node.tasks.evaluation import batches, measure, measuring, name_columns
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.stepper import build_stepper

_SAMPLES = 32


async def rehearse(task: Task) -> None:
    if not any(task.experiment.plugins()):
        return
    learner = Learner(0, task.initial_model(), task)
    model = learner.model.module
    await build_stepper(task).train(learner, range(1))
    take_apart(learner.state_dict())
    name_columns(measure([model], task, "train", _SAMPLES)[0], task.objective.column)
    check_saved_model(learner)
    with measuring(model, task):
        task.rehearse(model, batches(task, "test", _SAMPLES))

    config = task.experiment.algorithm.compressor
    if config and is_plugin(config.name):
        sender, receiver = (build_compressor(config, learner.model.shapes) for _ in range(2))
        assert isinstance(sender, PluginCompressor) and isinstance(receiver, PluginCompressor)
        sender.require_stateless(receiver, task.device)


def check_saved_model(learner: Learner) -> None:
    """Raises InputError if a new model with the learner's saved weights would score differently."""
    task, trained = learner.task, learner.model.module
    if not task.has_own_model:
        return
    new = task.initial_model().float()
    new.load_state_dict(trained.state_dict())
    own, loaded = (figures["loss"] for figures in measure([trained, new], task, "train", _SAMPLES))
    if math.isfinite(own) and not math.isclose(own, loaded, rel_tol=1e-4, abs_tol=1e-6):
        names = ", ".join(f"`{name}`" for name in differences(trained, new))
        raise InputError(
            f"model: its outputs depend on something outside its state dict ({names or 'a closure or a global'}), "
            "so the saved model would not score what is reported; keep that in a buffer, with register_buffer"
        )
