"""Tries each of a run's plug-ins before the first step, on models that are then dropped, so a mistake costs nothing.

Steps and rounds are tried twice, the second time with a restart in the middle. If the weights then differ, the
user's code keeps state that a checkpoint misses, or that the first trial has left behind for the second.
"""

import math

import torch

from gossiplab_node.algorithms import Round, Setting
from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.compression import build_compressor
from gossiplab_node.compression.plugin import PluginCompressor
from gossiplab_node.errors import InputError
from gossiplab_node.models.own import differences
from gossiplab_node.plugins import is_plugin
from gossiplab_node.state.attributes import UNRESTORABLE
from gossiplab_node.state.nested import take_apart
from gossiplab_node.tasks import Task
from gossiplab_node.tasks.evaluation import batches, measure, measuring, name_columns
from gossiplab_node.topology.outage import NO_OUTAGE
from gossiplab_node.training.counters import Counters
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.peers import LinkedPeers
from gossiplab_node.training.stepper import build_stepper
from gossiplab_node.transport.router import Router

_SAMPLES = 32


async def rehearse(task: Task) -> None:
    if not any(task.experiment.plugins()):
        return
    stepper, results = build_stepper(task), []
    for restarts in False, True:
        learner = Learner(0, task.initial_model(), task)
        await stepper.train(learner, range(1))
        if restarts:
            saved, learner = learner.state_dict(), Learner(0, task.initial_model(), task)
            take_apart(saved)
            learner.load_state_dict(saved)
        await stepper.train(learner, range(1, 2))
        results.append(learner.model.values)
    _require_same(results, task)
    model = learner.model.module
    name_columns(measure([model], task, "train", _SAMPLES)[0], task.objective.column)
    check_saved_model(learner)
    with measuring(model, task):
        task.rehearse(model, batches(task, "test", _SAMPLES))

    config = task.experiment.algorithm.compressor
    if config and is_plugin(config.name):
        sender, receiver = (build_compressor(config, learner.model.shapes) for _ in range(2))
        assert isinstance(sender, PluginCompressor) and isinstance(receiver, PluginCompressor)
        sender.require_stateless(receiver, task.device)


async def rehearse_algorithm(learner: Learner, setting: Setting, router: Router) -> Counters:
    """Runs rounds of other instances of the node's algorithm, on copies of its weights. Returns their traffic."""
    node, task, model = learner.node, learner.task, learner.model
    peers = LinkedPeers.apart(node, router, setting, task.reseed)

    def start() -> GuardedAlgorithm:
        values = model.values.clone()
        task.reseed("algorithm", node)
        return GuardedAlgorithm(node, values[: len(model.weights)], values, setting)

    results = []
    for restarts in False, True:
        trial = start()
        for index in range(2):
            if restarts and index:
                before, trial = trial, start()
                trial.algorithm.values.copy_(before.algorithm.values)
                trial.load_state_dict(before.state_dict())
            task.reseed("rehearsal", node, index)
            gradient = torch.randn_like(model.weights)
            trial.trains(index)
            trial.adjust(gradient)
            trial.algorithm.weights.sub_(gradient, alpha=1e-3)  # as local steps would, this moves nodes apart
            step = min((index + 1) * (setting.config.local_steps or 1), setting.steps) - 1
            links = setting.graph.neighbourhood(node, index)
            peers.begin_round(index)
            await trial.communicate(peers, Round(index, step, task.lr(step), links, NO_OUTAGE))
        take_apart([trial.state_dict(), trial.figures()])
        results.append(trial.algorithm.values)
    _require_same(results, task)
    return peers.counters


def _require_same(results: list[torch.Tensor], task: Task) -> None:
    repeats = task.device.type == "cpu" or task.config.deterministic
    if repeats and not torch.allclose(results[0], results[1], rtol=1e-6, atol=1e-9, equal_nan=True):
        raise InputError(UNRESTORABLE)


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
