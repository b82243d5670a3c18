"""Kills workers at seeded moments, and compares each run with an undisturbed one. Exits with 1 if any differs.

    python benchmarks/kills.py [RUNS] [AT_ONCE]

Each run loses a worker to SIGKILL, and some lose another while they restore. tests/recovery/victim.py aims the
kills, and the test suite makes the first few of these runs.
"""

import csv
import functools
import json
import random
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runs.placement import Placement

VICTIM = Path(__file__).resolve().parents[1] / "tests" / "recovery" / "victim.py"
HANG_SECONDS = 240
BASE = {
    "nodes": 4,
    "model": f"{VICTIM}:build",
    "data": {"name": "digits", "partition": {"name": "dirichlet", "alpha": 1}},
    "train": {"steps": 40, "eval_every": 10, "batch_size": 16, "lr": 0.02, "device": "cpu"},
    "checkpoint": {"every": 7},  # in the middle of rounds and of loss windows
}
FAULTS = [
    {"name": "leave", "node": 2, "start": 9, "end": 24},
    {"name": "cut", "link": [0, 1], "start": 17, "end": 31},
]
CASES = {
    "sparq, momentum": {"algorithm": {"name": "sparq", "local_steps": 2}, "train.momentum": 0.9},
    "choco, Adam": {"algorithm": {"name": "choco", "compressor": "qsgd"}, "train.optimizer": "adam"},
    "sparq, planned faults": {"algorithm": {"name": "sparq", "local_steps": 2}, "faults": FAULTS},
    "consensus, directed": {"topology": "dag", "algorithm": "consensus"},
    "ring_allreduce, planned faults": {"algorithm": "ring_allreduce", "faults": FAULTS[:1]},
    "fedavg": {"topology": "star", "algorithm": {"name": "fedavg", "local_steps": 2, "participation": 0.75}},
    "push_sum, directed": {"topology": "exponential", "algorithm": "push_sum"},
    "dpsgd, changing graph": {"topology": "random_peers", "algorithm": "dpsgd", "train.momentum": 0.5},
}
# The passes through each phase that every worker makes, and about the most calls in one.
PHASES = {
    "exchange": (12, 60),
    "evaluation": (4, 1500),
    "checkpoint": (5, 1500),
    "manifest": (5, 700),
    "timer": (12, 0),
    "finish": (1, 500),
    "step": (12, 300),
}


class Notes(list):
    notify = list.append

    def progress(self, progress):
        pass


def new_run(path, overrides=None, mishaps=()):
    """A run folder of BASE, with the mishaps that await its workers."""
    experiment = load_experiment(BASE, overrides or {}).experiment
    Path(f"{path}-mishaps").mkdir()
    for number, mishap in enumerate(mishaps):
        Path(f"{path}-mishaps", f"{number}.pending").write_text(json.dumps(mishap))
    return experiment, create_run(experiment, path)


def finish(session, experiment, folder, workers):
    """Returns what the user is told meanwhile."""
    notes, cancel = Notes(), threading.Event()
    (watch := threading.Timer(HANG_SECONDS, cancel.set)).start()
    try:
        session.run(experiment, prepare(experiment), folder, workers, notes, cancel)
    except KeyboardInterrupt:
        if cancel.is_set():
            raise TimeoutError(f"{folder.path} hangs") from None
        raise
    finally:
        watch.cancel()
    return notes


def outcome(folder):
    """All that a finished run folder holds, but for times, places and logs."""
    found = {}
    for path in folder.path.rglob("*"):
        name = str(path.relative_to(folder.path))
        if path.suffix == ".csv":
            rows = csv.DictReader(path.read_text().splitlines())
            found[name] = [{key: row[key] for key in row if "seconds" not in key} for row in rows]
        elif path == folder.summary:
            summary, placement = folder.read_summary(), ("workers", "restarts", "origin")
            found[name] = {
                key: summary[key] for key in summary if "seconds" not in key and key not in placement
            }
        elif path.is_file() and path.suffix not in (".log", ".html") and name != "code/index.json":
            found[name] = path.read_bytes()
    return found


@functools.cache
def undisturbed(session, case):
    with tempfile.TemporaryDirectory() as scratch:
        experiment, folder = new_run(Path(scratch, "run"), CASES.get(case))
        finish(session, experiment, folder, workers=1)
        return outcome(folder)


def draw(seed):
    """The case, the number of workers and the kills. Cases and phases take turns, so that all pairs come up."""
    chance = random.Random(seed)
    workers, phase = chance.randint(2, 4), list(PHASES)[seed % len(PHASES)]
    passes, calls = PHASES[phase]
    kill = {
        "worker": 0 if phase == "manifest" else chance.randrange(workers),
        "phase": "step" if phase == "timer" else phase,
        "entry": chance.randint(1, passes),
        "calls": chance.randint(0, calls),
        "delay": chance.uniform(0.001, 0.01) if phase == "timer" else 0,
    }
    kills = [kill]
    if phase in ("checkpoint", "evaluation", "finish") and (kill["entry"] > 1 or phase == "finish"):
        kills.append({"worker": chance.randrange(workers), "phase": "restore", "entry": 1, "calls": 100})
    return list(CASES)[seed % len(CASES)], workers, kills


def trial(session, seed, path):
    """Returns what went wrong, if anything did."""
    case, workers, kills = draw(seed)
    experiment, folder = new_run(path, CASES[case], kills)
    notes = finish(session, experiment, folder, workers)
    expected, found = undisturbed(session, case), outcome(folder)
    problems = [f"{name} differs" for name in expected | found if expected.get(name) != found.get(name)]
    verdicts = [f"Worker {kill['worker']} was killed by signal 9" for kill in kills]
    if [note.partition(".")[0] for note in notes] != verdicts:
        problems.append(f"expected {verdicts}, but was told {notes}")
    return problems


def main(runs=100, at_once=2):
    with tempfile.TemporaryDirectory() as scratch, Placement("local").session(print) as session:
        for case in CASES:
            undisturbed(session, case)

        def attempt(seed):
            if problems := trial(session, seed, Path(scratch, f"run-{seed}")):
                print(f"seed {seed}, {draw(seed)}: {problems}", flush=True)
            return not problems

        with ThreadPoolExecutor(at_once) as pool:
            identical = sum(pool.map(attempt, range(runs)))
    kills = [kill for seed in range(runs) for kill in draw(seed)[2]]
    phases = Counter("timer" if kill.get("delay") else kill["phase"] for kill in kills)
    print(f"{identical} of {runs} runs end identical to the undisturbed one, after {len(kills)} kills")
    print(f"kills of worker 0: {sum(kill['worker'] == 0 for kill in kills)}; by phase: {dict(phases)}")
    return identical != runs


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
