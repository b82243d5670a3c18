"""A user's model means what it means in a plain PyTorch loop."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.errors import InputError
from gossiplab_node.seeds import derive_seed
from gossiplab_node.tasks.dataset import Dataset

FILE = Path(__file__).with_name("awkward_models.py")
ZOO = [
    "GradientHook",
    "ClippingHook",
    "Closure",
    "FeatureHook",
    "MaxNorm",
    "FrozenNorm",
    "OverridesTrain",
    "Parametrized",
    "Masked",
    "TiedByMemory",
    "InitializedByData",
    "Annealed",
    "Recomputed",
    "Phased",
    "Recurrent",
    "from_a_global",
    "in_bfloat16",
    "with_opacus",
]
STEPS, NODES = 24, 3
TRAIN = {"steps": STEPS, "lr": 0.05, "momentum": 0.9, "weight_decay": 1e-3, "eval_every": 8, "device": "cpu"}


def config(name, algorithm="local", **train):
    return {"nodes": NODES, "model": f"{FILE}:{name}", "algorithm": algorithm, "train": TRAIN | train}


@pytest.fixture(scope="module")
def digits():
    experiment = load_experiment({"nodes": NODES}).experiment
    return Dataset(prepare(experiment), experiment.data, NODES, 0, torch.device("cpu"))


def seed(*purpose):
    torch.manual_seed(derive_seed(0, *purpose))
    np.random.seed(derive_seed(0, *purpose) % 2**32)


def build(name):
    function = runpy.run_path(str(FILE))[name]
    seed("model")
    return function((1, 8, 8), 10).float()


def plain_loop(name, node, digits):
    model = build(name)
    if name == "OverridesTrain":
        model.train()
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=1e-3)
    for step in range(STEPS):
        seed("step", node, step)
        inputs, labels = digits.batch(node, step, 32)
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs.contiguous()), labels).backward()
        optimizer.step()
    return model


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("name", ZOO)
def test_under_local_each_node_equals_a_plain_loop(run, digits, name):
    finished = run(config(name))
    for node in range(NODES):
        saved, expected = load_file(finished.folder.model(node)), plain_loop(name, node, digits).state_dict()
        assert saved.keys() == expected.keys()
        for key, tensor in saved.items():
            assert torch.equal(tensor, expected[key].to(tensor.dtype)), (node, key)


@pytest.mark.parametrize("name", ZOO)
def test_placement_changes_no_bit_and_saved_models_score_what_was_reported(run, digits, name):
    together, apart = (run(config(name, "dpsgd"), workers=workers) for workers in (1, NODES))
    assert together.model_files() == apart.model_files()
    assert together.untimed("metrics") == apart.untimed("metrics")
    assert together.untimed("average") == apart.untimed("average")
    [(inputs, labels)] = digits.evaluation("test", 1000)
    for node, row in enumerate(together.table("metrics")[-NODES:]):
        model = build(name)
        model.load_state_dict(load_file(together.folder.model(node)))
        with torch.no_grad():
            outputs = model.eval()(inputs.contiguous())
        assert row["accuracy"] == int((outputs.argmax(1) == labels).sum()) / len(labels)
        assert row["test_loss"] == pytest.approx(
            float(torch.nn.functional.cross_entropy(outputs, labels)), 1e-6
        )


def test_a_weight_whose_data_is_assigned_still_gossips(run):
    finished = run(config("MaxNorm", "ring_allreduce", optimizer="adam", momentum=0, lr=0.01))
    assert len(set(finished.model_files())) == 1
    assert finished.summary["accuracy_mean"] > 0.6


def test_the_statistics_of_a_layer_left_in_eval_neither_move_nor_travel(run):
    frozen, without = (run(config(name, "dpsgd")) for name in ("FrozenNorm", "Plain"))
    assert frozen.summary["bytes_sent"] == without.summary["bytes_sent"]
    assert torch.equal(load_file(frozen.folder.model(1))["norm.running_mean"], torch.full([20], 0.1))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Counted", r"outside its state dict \(`steps`\)"),
        ("Unfreezes", "`hidden.weight` is unfrozen"),
        ("ReplacesParameter", "replaces the parameter `hidden.bias`"),
        ("Unseeded", "other weights each time"),
    ],
)
def test_what_cannot_be_right_is_refused_before_the_first_step(run, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        run(config(name, eval_every=1))
    assert not list(tmp_path.rglob("metrics.csv"))


@pytest.mark.parametrize("has_bf16", [True, False])
def test_a_run_keeps_its_precision_on_another_processor(run, tmp_path, has_bf16):
    model = {"name": f"{FILE.with_name('changing_machine.py')}:Deep", "options": {"has_bf16": has_bf16}}
    experiment = config("", "dpsgd", steps=10) | {"model": model, "checkpoint": {"every": 5}}
    calm, moved = run(experiment), run(experiment, f"model.options.marker={tmp_path / 'moved'}")
    assert moved.summary["restarts"] == 1
    assert moved.summary["precision"] == calm.summary["precision"] == ("bf16" if has_bf16 else "fp32")
    assert moved.model_files() == calm.model_files()


def test_the_averaged_model_is_the_mean_of_the_saved_ones(run, digits):
    finished = run(config("WithAverage"), "data.partition=sorted", workers=2)
    saved = [load_file(finished.folder.model(node)) for node in range(NODES)]
    model = build("WithAverage").eval()
    model.load_state_dict({key: sum(state[key] for state in saved) / NODES for key in saved[0]})
    [(inputs, labels)] = digits.evaluation("test", 1000)
    expected = torch.nn.functional.cross_entropy(model(inputs), labels).item()
    assert finished.table("average")[-1]["test_loss"] == pytest.approx(expected, 1e-5)
