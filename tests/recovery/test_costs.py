import itertools
import re
import runpy
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_memory_is_flat(run):
    soak = runpy.run_path(str(SOAK))
    finished = run(soak["settings"]("dpsgd", 800), "model=mlp", workers=2)
    if_one_link_kept_its_messages = 0.8 * finished.summary["bytes_sent"] / 6
    assert soak["growth"](finished.folder.table("metrics")) < if_one_link_kept_its_messages / 4


@pytest.mark.parametrize(("cost", "steps_apart"), [(0.1, 3), (3, 7)], ids=["every minute", "2% of the run"])
def test_default_checkpoints_are_spaced_by_what_they_cost(doomed, cost, steps_apart):
    """A step takes 22 s on a fake clock, so 3 steps pass a minute, and 7 steps pass 50 checkpoints of 3 s."""
    clock = {"act": "fake_clock", "seconds": {"step": 22, "checkpoint": cost}}
    stop_at_each_step = {"checkpoint": {}, "checkpoint.every": None, "train.eval_every": 1}
    run = doomed(clock | {"phase": "step", "worker": 0, "entry": 1}, overrides=stop_at_each_step)
    run.finish(workers=1)
    saved = [int(step) for step in re.findall(r"step (\d+): checkpoint saved", run.log())]
    assert len(saved) >= 5
    assert {later - earlier for earlier, later in itertools.pairwise(saved)} == {steps_apart}
    assert run.folder.read_summary()["checkpoint_seconds"] == pytest.approx(len(saved) * cost)
