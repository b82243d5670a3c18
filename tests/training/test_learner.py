"""Local steps away from the host. On torch's meta device, reading a value or mixing in a CPU tensor is an error."""

import asyncio
from collections import Counter

import pytest
import torch

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.config.train import TrainConfig
from gossiplab_node.hardware import claim_device
from gossiplab_node.tasks import build_task
from gossiplab_node.tasks.evaluation import evaluate
from gossiplab_node.training import Stepper
from gossiplab_node.training.learner import Learner

MODELS = ["softmax", "resnet20"]


def learner_on(device, model):
    overrides = [f"model={model}", "data.partition=transforms", "data.augment=true", "train.momentum=0.9"]
    experiment = load_experiment("quickstart", overrides).experiment
    task = build_task(experiment, prepare(experiment), torch.device(device))
    return Learner(1, task.initial_model(), task)


@pytest.fixture(params=[False, True], ids=["without bf16", "with bf16"])
def has_bf16(request, monkeypatch):
    """Both kinds of processor, on any machine."""
    capabilities = dict(torch.cpu.get_capabilities()) | {"avx512_bf16": request.param}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    return request.param


@pytest.mark.parametrize("model", MODELS)
def test_auto_is_bf16_for_a_deep_model_on_a_processor_that_has_it(model, has_bf16):
    learner, types = learner_on("cpu", model), []
    learner.model.module.register_forward_hook(lambda _, inputs, outputs: types.append(outputs.dtype))
    asyncio.run(Stepper(learner.task).train(learner, range(2)))
    assert (torch.bfloat16 in types) == (has_bf16 and model == "resnet20")
    assert 0 < learner.mean_loss < 10


@pytest.mark.parametrize("model", MODELS)
def test_no_step_reads_a_value_from_the_device(model, has_bf16):
    learner = learner_on("meta", model)
    asyncio.run(Stepper(learner.task).train(learner, range(50)))  # into a second pass over the shard
    assert all(tensor.is_meta for tensor in (learner.model.values, *learner.task.dataset.batch(1, 0, 4)))
    with pytest.raises(RuntimeError, match="meta"):
        assert learner.mean_loss


@pytest.mark.gpu
@pytest.mark.parametrize("model", MODELS)
def test_on_a_gpu_no_step_waits_and_the_model_learns(model):
    learner = learner_on("cuda", model)
    assert learner.task.bf16 == (
        model == "resnet20" and torch.cuda.is_bf16_supported(including_emulation=False)
    )
    asyncio.run(Stepper(learner.task).train(learner, range(1)))  # the first one sets kernels and constants up
    torch.cuda.set_sync_debug_mode("error")
    try:
        asyncio.run(Stepper(learner.task).train(learner, range(1, 200)))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert evaluate(learner.model.module, learner.task)["accuracy"] > 0.25


def test_the_workers_of_one_run_get_different_gpus(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    for flag in ("benchmark", "allow_tf32"):  # so that they are put back
        monkeypatch.setattr(torch.backends.cudnn, flag, getattr(torch.backends.cudnn, flag))
    devices = [claim_device(TrainConfig(), worker) for worker in range(5)]
    assert devices == chosen
    assert sorted(Counter(device.index for device in devices).items()) == [(0, 2), (1, 2), (2, 1)]
