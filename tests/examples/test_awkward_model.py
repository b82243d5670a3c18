import runpy
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import gossiplab

FILE = Path(__file__).with_name("awkward_model.py")
STEPS = 40


@pytest.mark.parametrize("algorithm", ["dpsgd", "sparq", "ring_allreduce", "fedavg"])
def test_it_trains_equally_on_one_and_two_workers(tmp_path, algorithm):
    config = {
        "nodes": 3,
        "topology": "star" if algorithm == "fedavg" else "ring",
        "model": f"{FILE}:Awkward",
        "algorithm": algorithm,
        "train": {"steps": STEPS, "lr": 0.05, "momentum": 0.9, "weight_decay": 1e-3, "device": "cpu"},
        "checkpoint": {"every": 15},
    }
    for workers in (1, 2):
        results = gossiplab.run(
            config, runtime="local", workers=workers, out=tmp_path / str(workers), quiet=True
        )
        assert results.summary["accuracy_mean"] > 0.6
        assert results.summary["accuracy_of_average"] > 0.6

    source = runpy.run_path(str(FILE))
    start = source["Awkward"]((1, 8, 8), 10).state_dict()
    for node in range(3):
        one, two = (tmp_path / workers / "models" / f"node-{node}.safetensors" for workers in "12")
        assert one.read_bytes() == two.read_bytes()
        state = load_file(one)
        assert {name: (t.dtype, t.shape) for name, t in state.items()} == {
            name: (t.dtype, t.shape) for name, t in start.items()
        }
        assert torch.equal(state["frozen.weight"], start["frozen.weight"])
        assert torch.equal(state["tied.weight"], state["first.weight"])
        assert state["calls"] == state["norm.num_batches_tracked"] == STEPS
        assert state["level"] > 0
        assert state["scale"] != 1
        # What no step changes is still averaged, which rounds in float32.
        for name in ("unused", *source["constants"]()):
            tolerance = (
                {"rtol": 1e-5, "atol": 0} if state[name].is_floating_point() else {"rtol": 0, "atol": 0}
            )
            torch.testing.assert_close(state[name], start[name], msg=name, **tolerance)
