from types import SimpleNamespace

import psutil
import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runtimes.runtime import Machine
from gossiplab.sweeps.packing import Allocation, Memory, Packing, measures_time
from gossiplab_node.config.experiment import Experiment

GB = 10**9


def experiment(*overrides):
    return load_experiment({}, overrides).experiment


def fill(packing, waiting, *overrides):
    """The workers of each run that starts on an idle machine."""
    running = []
    while waiting and (allocation := packing.allocate(experiment(*overrides), False, running, waiting)):
        running.append(allocation)
        waiting -= 1
    return [allocation.workers for allocation in running]


@pytest.mark.parametrize(
    ("packing", "waiting", "overrides", "workers"),
    [
        (Packing(Machine(4)), 20, [], [1, 1, 1, 1]),
        (Packing(Machine(8)), 3, [], [2, 3, 3]),
        (Packing(Machine(64)), 2, [], [8, 8]),
        (Packing(Machine(8)), 20, ["train.threads=3"], [1, 1]),
        (Packing(Machine(2)), 20, ["train.threads=4"], [1]),
        (Packing(Machine(8), jobs=2), 20, [], [4, 4]),
        (Packing(Machine(2), jobs=5), 20, [], [1, 1]),
        (Packing(Machine(8), workers=3), 20, [], [3, 3]),
        (Packing(Machine(2), workers=8), 20, [], [8]),
        (Packing(Machine(6, most_runs=3), jobs=5), 20, [], [2, 2, 2]),
        (Packing(Machine(16, gpus=2)), 20, [], [2]),
        (Packing(Machine(16, gpus=2), jobs=3), 20, [], [2, 2, 2]),
        (Packing(Machine(3, gpus=2)), 20, ["train.device=cpu"], [1, 1, 1]),
    ],
)
def test_runs_fill_the_machine_and_no_more(packing, waiting, overrides, workers):
    assert fill(packing, waiting, *overrides) == workers


def test_a_run_that_must_be_alone_waits_for_the_machine_and_keeps_it():
    packing = Packing(Machine(8))
    assert packing.allocate(experiment(), True, [Allocation(1, 1)], 5) is None
    whole = packing.allocate(experiment(), True, [], 5)
    assert packing.allocate(experiment(), False, [whole], 5) is None


@pytest.mark.parametrize(
    ("overrides", "timed"),
    [
        ([], False),
        (["link.rate=1Mbit"], True),
        (["link.delay=5ms", "link.clock=virtual"], False),
        (["topology={kind: ring, resources: {cpus: 0.5}}"], True),
        (["faults={name: straggle, node: 0, delay: 1ms}"], True),
        (["pruning.percents=20"], True),
    ],
)
def test_which_runs_measure_time(overrides, timed):
    assert measures_time(experiment(*overrides)) == timed


@pytest.mark.parametrize(("each", "most"), [(1, 15), (3, 5), (9, 1), (20, 1)])
def test_no_more_runs_start_than_fit_in_memory(monkeypatch, each, most):
    memory, training = Memory(), 0
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=(16 - each * training) * GB)
    )
    for _ in range(10):
        starting = 0
        while memory.has_room(training, starting):
            starting += 1
        training += starting
    assert training == most


def test_a_cluster_takes_as_many_runs_as_the_user_says_and_one_that_measures_time_alone():
    queue, experiment = Packing(None, jobs=2), Experiment()
    usual, timed = (queue.allocate(experiment, alone, [], 9) for alone in (False, True))
    assert usual.workers is timed.workers is None
    assert queue.allocate(experiment, False, [usual], 9) == usual
    for alone, running in ((False, [usual, usual]), (True, [usual]), (False, [timed])):
        assert queue.allocate(experiment, alone, running, 9) is None
