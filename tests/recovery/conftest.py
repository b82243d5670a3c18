import itertools
import runpy
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from gossiplab.stored.experiment import stored_experiment
from gossiplab_node.contract.runfolder import RunFolder

KILLS = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "kills.py")))
CASE = "sparq, momentum"


@pytest.fixture
def kills():
    """The long form of these tests, whose pieces they share."""
    return KILLS


@dataclass
class Doomed:
    """A run of 40 steps on 4 nodes, with a checkpoint every 7 steps and an evaluation every 10."""

    session: object
    folder: RunFolder

    def finish(self, workers=2):
        """Starts or resumes it, and returns what the user is told."""
        return KILLS.finish(self.session, stored_experiment(self.folder), self.folder, workers)

    def is_as_if_undisturbed(self):
        assert KILLS.outcome(self.folder) == KILLS.undisturbed(self.session, CASE)
        return True

    def struck(self, number=0):
        return Path(f"{self.folder.path}-mishaps", f"{number}.struck")

    def log(self):
        return self.folder.log(0).read_text()


@pytest.fixture
def doomed(session, tmp_path):
    """doomed(mishap, ...) makes its folder. By default a mishap hits worker 1 at the checkpoint of step 21."""
    numbers = itertools.count()

    def doomed(*mishaps, overrides=(), home=tmp_path):
        usual = {"worker": 1, "phase": "checkpoint", "entry": 3}
        path, overrides = home / f"run-{next(numbers)}", KILLS.CASES[CASE] | dict(overrides)
        return Doomed(session, KILLS.new_run(path, overrides, [usual | mishap for mishap in mishaps])[1])

    return doomed


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait_until
