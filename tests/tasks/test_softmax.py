"""Holds the written-out softmax regression to autograd, and to the evaluation that any other model gets."""

import asyncio

import pytest
import torch
from torch import nn

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.tasks import Classification, build_task, evaluation, softmax
from gossiplab_node.tasks.evaluation import evaluate, evaluate_each
from gossiplab_node.training import Stepper
from gossiplab_node.training.learner import Learner


def task_of(*overrides):
    experiment = load_experiment("quickstart", ["model=softmax", *overrides]).experiment
    return build_task(experiment, prepare(experiment), torch.device("cpu"))


def plain(task):
    return Classification(task.experiment, prepare(task.experiment), task.device)


def trained(task, node):
    learner = Learner(node, task.initial_model(), task)
    asyncio.run(Stepper(learner.task).train(learner, range(20)))
    return learner


@pytest.mark.parametrize(("count", "scale"), [(1, 1), (50, 1), (50, 1000)])
def test_the_loss_and_gradients_are_autograds(count, scale, monkeypatch):
    torch.manual_seed(0)
    layer, inputs, labels = nn.Linear(12, 5), scale * torch.randn(count, 3, 2, 2), torch.randint(5, (count,))
    expected = nn.functional.cross_entropy(layer(inputs.flatten(1)), labels)
    task = task_of()
    monkeypatch.setattr(task.dataset, "batch_arrays", lambda *_: (inputs.numpy(), labels.numpy()))
    loss, gradients = task.backward(layer, 0, 0), (layer.weight.grad, layer.bias.grad)
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(
        gradients, torch.autograd.grad(expected, [layer.weight, layer.bias]), rtol=1e-4, atol=1e-6 * scale
    )


@pytest.mark.parametrize("option", ["train.momentum=0.9", "train.weight_decay=0.1", "data.augment=true"])
def test_training_follows_autograd(option):
    task = task_of(option)
    assert isinstance(task, softmax.SoftmaxRegression)
    ours = trained(task, 3)
    theirs = trained(plain(task), 3)
    torch.testing.assert_close(ours.model.values, theirs.model.values)
    assert ours.mean_loss == pytest.approx(theirs.mean_loss, rel=1e-5)


def test_a_loss_of_the_users_own_is_followed(tmp_path):
    (tmp_path / "own.py").write_text("def loss(outputs, labels):\n    return (outputs - 1).square().mean()\n")
    bias = trained(task_of(f"train.loss={tmp_path}/own.py:loss", "train.lr=0.01"), 0).model.module.bias
    assert (bias > 0).all()  # under cross-entropy they would sum to 0


@pytest.mark.parametrize("most", [None, 100])
def test_a_shared_pass_gives_each_model_its_own_figures(most, monkeypatch):
    task = task_of("data.validation=0.1")
    monkeypatch.setitem(evaluation._BATCH_VALUES, "cpu", 64 * 40)
    modules = [trained(task, node).model.module for node in range(5)]
    together = list(evaluate_each(modules, task, most))
    assert together == [pytest.approx(evaluate(module, plain(task), most), rel=1e-5) for module in modules]
    monkeypatch.setattr(softmax, "_SHARED_SCORES", 1)
    assert list(evaluate_each(modules, task, most)) == together
