"""The algorithm that users copy must be as exact as its name says."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

import gossiplab

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_algorithm.py"
NODES, CLASSES, DECAY, LR = 4, 3, 0.1, 0.3


def optimum(x, y):
    """Minimizes the mean cross-entropy with weight decay, in float64. The last column is the bias."""
    x = np.column_stack([x, np.ones(len(x))])
    weights = np.zeros((CLASSES, x.shape[1]))
    for _ in range(2000):
        scores = np.exp(x @ weights.T)
        errors = scores / scores.sum(1, keepdims=True) - np.eye(CLASSES)[y]
        weights -= LR * (errors.T @ x / len(x) + DECAY * weights)
    return weights


def test_exact_diffusion_reaches_the_optimum_and_stays_there(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "data"))
    y = np.arange(48) % CLASSES
    x = (np.random.default_rng(0).normal(size=(48, 5)) + np.eye(CLASSES, 5)[y]).astype(np.float32)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    config = {
        "nodes": NODES,
        "topology": "ring",
        "model": "softmax",
        "data": {"name": str(tmp_path / "data.npz"), "partition": "sorted"},
        "algorithm": {"name": f"{EXAMPLE}:ExactDiffusion", "local_steps": 1},
        "train": {"steps": 1000, "lr": LR, "batch_size": 48 // NODES, "weight_decay": DECAY, "eval_every": 0},
    }

    gossiplab.run(config, ["train.device=cpu"], runtime="local", workers=1, out=tmp_path / "run", quiet=True)

    for node in range(NODES):
        tensors = load_file(tmp_path / "run" / "models" / f"node-{node}.safetensors").values()
        weights = np.column_stack(sorted(tensors, key=np.ndim, reverse=True))
        assert np.abs(weights - optimum(x, y)).max() < 1e-5
