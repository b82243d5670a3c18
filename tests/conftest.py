import csv
import itertools
import os
from dataclasses import dataclass

import pytest

# As in a worker, and before any test imports numpy or torch.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runs.placement import Placement
from gossiplab_node.contract.runfolder import RunFolder


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    """The Python API keeps its runtime only while the environment stays the same, and pytest changes this."""
    os.environ["PYTEST_CURRENT_TEST"] = "some test"


pytest_pyfunc_call = pytest_fixture_setup


def pytest_terminal_summary(terminalreporter):
    if unexpected := _unexpected_skips(terminalreporter):
        terminalreporter.section("only tests that need a GPU may skip here", red=True)
        for report in unexpected:
            terminalreporter.line(report.nodeid)


def pytest_sessionfinish(session):
    if _unexpected_skips(session.config.pluginmanager.get_plugin("terminalreporter")):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _unexpected_skips(reporter):
    """.ci/run installs all that any test needs, so there a skip is a failure."""
    if not reporter or not os.environ.get("GOSSIPLAB_TEST_EVERYTHING"):
        return []
    return [report for report in reporter.stats.get("skipped", []) if "gpu" not in report.keywords]


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps the tests away from the developer's own dashboard and running commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def session(private_state):
    """One local runtime for all tests, so that torch is imported once."""
    with Placement("local").session(print) as session:
        yield session


class Notes(list):
    """An Observer that keeps what it is told."""

    notify = list.append

    def progress(self, progress):
        pass


@dataclass
class Finished:
    folder: RunFolder
    notes: Notes

    @property
    def summary(self):
        return self.folder.read_summary()

    def table(self, name):
        with self.folder.table(name).open() as file:
            rows = list(csv.DictReader(file))
        return [{key: value if key == "name" else float(value) for key, value in row.items()} for row in rows]

    def untimed(self, name):
        return [{key: row[key] for key in row if "seconds" not in key} for row in self.table(name)]

    def model_files(self):
        return [self.folder.model(node).read_bytes() for node in range(self.summary["nodes"])]


@pytest.fixture
def run(session, tmp_path):
    """run(config, *overrides, workers=1) runs an experiment in real worker processes."""
    numbers = itertools.count()

    def run(config, *overrides, workers=1):
        experiment = load_experiment(config, overrides).experiment
        data = prepare(experiment)
        finished = Finished(create_run(experiment, tmp_path / f"run-{next(numbers)}"), Notes())
        session.run(experiment, data, finished.folder, workers, finished.notes)
        return finished

    return run
