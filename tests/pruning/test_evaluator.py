import asyncio

import pytest
import torch

from gossiplab_node.config.pruning import RECOVERIES, STRATEGIES, Cell
from gossiplab_node.errors import RunError
from gossiplab_node.pruning import load_model
from gossiplab_node.pruning.finetuning import Federation
from gossiplab_node.pruning.weights import weight_matrices
from gossiplab_node.tasks.evaluation import evaluate
from gossiplab_node.training import Stepper
from gossiplab_node.training.learner import Learner


def make(evaluator, model, name):
    return asyncio.run(evaluator.make(model, Cell.named(name), 0, Federation()))


def nonzero(model):
    return sum(int(weight.values().count_nonzero()) for weight in weight_matrices(model))


@pytest.mark.parametrize("name", ["lenet5", "tinyyolov2", "mobilenetv2", "resnet18", "resnet50", "vgg16"])
def test_every_model_passes_every_strategy_and_recovery(name, make_bench, tmp_path):
    pruning = {"calibration": 4, "finetune": {"steps": 1, "lr": 1e-4}}
    evaluator = make_bench(name, pruning, train={"batch_size": 16, "precision": "fp32"})
    model, (inputs, _) = evaluator.task.initial_model(), evaluator.task.dataset.batch(0, 0, 2)
    full = nonzero(model)
    for strategy in STRATEGIES:
        for recovery in RECOVERIES:
            pruner = make(evaluator, model, f"{strategy}-60-{recovery}")
            with torch.no_grad():
                outputs = pruner.model.eval()(inputs)
            assert outputs.shape == (2, 10) and outputs.isfinite().all()
            left = nonzero(pruner.model) / full
            assert 0.05 < left < 0.35 if strategy == "slim" else left == pytest.approx(0.4, abs=0.02)
        if strategy == "slim":
            (tmp_path / "slim.compact").write_bytes(evaluator.pack(pruner))
            assert torch.equal(load_model(tmp_path / "slim.compact")(inputs), outputs)
    assert nonzero(model) == full


@pytest.fixture(scope="module")
def trained(make_bench):
    sections = {"nodes": 1, "algorithm": "local", "data": {"validation": 0.1}}
    sections["train"] = {"steps": 80, "momentum": 0.9, "precision": "fp32", "lr": {"name": "cosine"}}

    def bench_with(**pruning):
        return make_bench({"name": "resnet20", "options": {"width": 8}}, pruning, **sections)

    task = bench_with().task
    learner = Learner(0, task.initial_model(), task)
    asyncio.run(Stepper(learner.task).train(learner, range(task.steps)))
    return bench_with, learner.model.module


def accuracy(evaluator, pruner):
    return evaluate(pruner.model, evaluator.task)["accuracy"]


def test_recalibration_recovers_accuracy_and_changes_no_weight(trained):
    evaluator, model = trained[0](calibration=512), trained[1]
    raw, recalibrated = (make(evaluator, model, f"lup-60-{recovery}") for recovery in ("none", "recalibrate"))
    assert accuracy(evaluator, recalibrated) > accuracy(evaluator, raw) + 0.05
    assert all(map(torch.equal, raw.model.parameters(), recalibrated.model.parameters()))


@pytest.mark.parametrize("finetune", [{}, {"stages": 3, "distill": 0.5}])
@pytest.mark.parametrize("cell", ["gup-85", "slim-50"])
def test_finetuning_recovers_accuracy_at_the_same_size(trained, cell, finetune):
    evaluator, model = trained[0](finetune={"steps": 40, **finetune}), trained[1]
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    raw, tuned = (make(evaluator, model, f"{cell}-{recovery}") for recovery in ("none", "finetune"))
    assert accuracy(evaluator, tuned) > max(0.85, accuracy(evaluator, raw) + 0.05)
    assert nonzero(tuned.model) == nonzero(raw.model)
    assert all(torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())


@pytest.mark.parametrize("cell", ["slim-50-recalibrate", "slim-50-finetune"])
def test_held_out_data_steers_no_recovery(trained, cell, monkeypatch):
    evaluator, model = trained[0](calibration=64, finetune={"steps": 2, "distill": 0.5}), trained[1]
    wanted = evaluator.pack(make(evaluator, model, cell))
    blank = torch.zeros(2, 1, 8, 8), torch.zeros(2, dtype=torch.int64)
    monkeypatch.setattr(evaluator.task.dataset, "evaluation", lambda *_: iter([blank]))
    monkeypatch.setattr(evaluator, "_batch", torch.zeros_like(evaluator._batch))
    assert evaluator.pack(make(evaluator, model, cell)) == wanted


def test_a_cells_figures_do_not_depend_on_the_cells_before_it(make_bench):
    evaluator = make_bench("cnn")
    model = evaluator.task.initial_model()
    pruners = [make(evaluator, model, name) for name in ("none", "slim-1")]
    assert all(
        map(torch.equal, model.parameters(), pruners[1].model.parameters())
    )  # rounding removes nothing
    sizes = [evaluator.measure(pruner)["file_bytes"] for pruner in pruners]
    assert sizes == [len(evaluator.pack(pruner)) for pruner in pruners]


def test_divergence_names_the_key_to_lower(trained):
    evaluator, model = trained[0](finetune={"steps": 10, "lr": 1e30}), trained[1]
    with pytest.raises(RunError, match=r"pruning\.finetune\.lr"):
        make(evaluator, model, "gup-50-finetune")
