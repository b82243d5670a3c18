import itertools
import re
import runpy
from datetime import datetime
from pathlib import Path

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_memory_is_flat(run):
    soak = runpy.run_path(str(SOAK))
    finished = run(soak["settings"]("dpsgd", 800), "model=mlp", workers=2)
    if_one_link_kept_its_messages = 0.8 * finished.summary["bytes_sent"] / 6
    assert soak["growth"](finished.folder.table("metrics")) < if_one_link_kept_its_messages / 4


def test_default_checkpoints_are_spaced_by_what_they_cost(doomed):
    often = {"checkpoint": {}, "checkpoint.every": None, "train.eval_every": 1}
    run = doomed({"act": "hurry", "phase": "step", "worker": 0, "entry": 1}, overrides=often)
    run.finish()
    lines = re.findall(r"(.*) step \d+: checkpoint saved in (\S+) s", run.log())
    saved = [(datetime.fromisoformat(when).timestamp(), float(cost)) for when, cost in lines]
    assert saved and run.folder.read_summary()["checkpoint_seconds"] > 0
    for (earlier, cost), (later, _) in itertools.pairwise(saved):
        assert cost < 0.03 * (later - earlier)
