"""Makes project-0.1.0, a user's project as version 0.1.0 left it, which later versions must go on with.

    PYTHONPATH=RELEASE/node:RELEASE/orchestrator python tests/samples/make_project.py

RELEASE is a checkout of that version. The sample never changes.
"""

import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from make import interrupt

import gossiplab
from gossiplab.configfile import load_experiment
from gossiplab.runs.display import Display
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runs.placement import Placement

FILES = {
    "my.py": """\
from sizes import WIDTH
from torch import nn


def build(input_shape, classes):
    return nn.Sequential(nn.Linear(4, WIDTH), nn.Linear(WIDTH, classes))


def loss(outputs, labels):
    return nn.functional.cross_entropy(outputs, labels)


def draw():
    from figures import curve

    return curve
""",
    "sizes.py": "WIDTH = 3\n",
    "figures/curve.py": "POINTS = 10\n",
    "sweep.yaml": """\
nodes: 2
model: softmax
data: points.npz
algorithm: {name: dpsgd, local_steps: 4}
train: {batch_size: 4, device: cpu, eval_average: false}
sweep:
  cases:
    - {label: whole rounds, train.epochs: 4}
    - {label: part of a round, train.epochs: 3}
    - {label: own loss, train.steps: 8, train.loss: my.py:loss}
    - {label: own model, train.steps: 8, model: my.py:build}
""",
}
INTERRUPTED = {
    "model": "my.py:build",
    "train.epochs": 5,
    "checkpoint.every": 20,
    "faults": [{"name": "straggle", "node": 0, "start": 20, "end": 21, "delay": "500ms"}],
}


def main():
    project = Path(tempfile.mkdtemp()).resolve()
    for name, text in FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    y = np.arange(40) % 2
    x = (np.random.default_rng(0).normal(size=(40, 4)) + y[:, None]).astype(np.float32)
    np.savez(project / "points.npz", x_train=x, y_train=y, x_test=x[:8], y_test=y[:8])

    gossiplab.sweep(project / "sweep.yaml", runtime="local", out=project / "results/sweep", quiet=True)
    overrides = INTERRUPTED | {"model": f"{project}/my.py:build"}
    experiment = load_experiment(project / "sweep.yaml", overrides).experiment
    folder, cancel = create_run(experiment, project / "results/interrupted"), threading.Event()
    threading.Thread(target=interrupt, args=[folder, cancel], daemon=True).start()
    with Placement("local").session(print) as session, suppress(KeyboardInterrupt):
        session.run(experiment, prepare(experiment), folder, 1, Display(quiet=True), cancel)
    assert folder.read_summary()["status"] == "interrupted"

    for config in project.rglob("config.yaml"):  # no path of this machine
        config.write_text(config.read_text().replace(str(project), "/nonexistent/thesis"))
    sample = Path(__file__).parent / "project-0.1.0"
    shutil.copytree(
        project,
        sample,
        ignore=shutil.ignore_patterns("*.html", ".lock", "logs", "__pycache__", "results.csv"),
    )
    shutil.rmtree(project)


if __name__ == "__main__":
    main()
