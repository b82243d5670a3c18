import signal
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil

import gossiplab

SWEEP = """
nodes: 4
model: softmax
data: {partition: dirichlet}
train: {steps: 20, eval_every: 10, momentum: 0.9, device: cpu}
checkpoint: {every: 5}
sweep:
  grid: {algorithm: [dpsgd, choco, sparq], topology: [ring, complete], seed: [0, 1, 2, 3]}
"""


def start(folder, *arguments):
    command = [sys.executable, "-m", "gossiplab", *arguments]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def stop_at(process, mark, number):
    """Sends the signal when a line starts with `mark`. Returns the exit status once all workers are gone."""
    with process:
        next(line for line in process.stdout if line.startswith(mark))
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        process.communicate()
    deadline = time.monotonic() + 100
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)
    return process.returncode


def finished(sweep):
    """When each finished run wrote its first model."""
    runs = gossiplab.load(sweep).finished
    return {run.path: (run.path / "models" / "node-0.safetensors").stat().st_mtime_ns for run in runs}


def figures(table):
    """Without times, and without `workers`, which depends on what else was running."""
    return pd.read_csv(table).filter(regex="^(?!.*seconds|workers)")


def test_a_sweep_that_is_killed_and_interrupted_equals_one_left_alone(tmp_path):
    (tmp_path / "study.yaml").write_text(SWEEP)
    alone, broken = tmp_path / "alone", tmp_path / "runs" / "study"
    gossiplab.sweep(tmp_path / "study.yaml", runtime="local", out=alone, quiet=True)
    command = "sweep", "study.yaml", "--runtime", "local", "--jobs", "2"

    assert stop_at(start(tmp_path, *command), "[12/24]", signal.SIGKILL) == -signal.SIGKILL
    killed = finished(broken)
    assert stop_at(start(tmp_path, *command), "[", signal.SIGINT) == 130
    interrupted = finished(broken)
    assert 12 <= len(killed) < len(interrupted) < 24
    assert list(figures(broken / "results.csv").status).count("finished") == len(interrupted)

    (tmp_path / "study.yaml").unlink()
    with start(tmp_path, "resume", "runs/study") as resumed:
        assert f"24 runs: {len(interrupted)} finished" in resumed.communicate()[0]
    assert resumed.returncode == 0
    assert killed.items() <= interrupted.items() <= finished(broken).items()

    table = figures(alone / "results.csv")
    assert list(table.status) == ["finished"] * 24
    pd.testing.assert_frame_equal(figures(broken / "results.csv"), table, check_exact=True)
    for folder in table.folder:
        assert figures(broken / folder / "metrics.csv").equals(figures(alone / folder / "metrics.csv"))
        assert (broken / folder / "report.html").exists()
        for model in (alone / folder / "models").iterdir():
            assert (broken / folder / "models" / model.name).read_bytes() == model.read_bytes()
