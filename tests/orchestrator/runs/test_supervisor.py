"""The verdicts, with workers that are only files. tests/recovery has real ones."""

import math
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from gossiplab.runs import supervisor
from gossiplab.runtimes.runtime import Exit, Job
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.status import Failure, Heartbeat, Idle, Status
from gossiplab_node.errors import InputError, OutOfMemoryError, RunError, WorkerLostError
from gossiplab_node.files import write_atomically

PATIENCE_ROUNDS = 8


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path)
    folder.update_summary(status="interrupted")
    places = {"folder": tmp_path, "data": Path(), "addresses": ("unix:0", "unix:1")}
    plan = Plan(experiment=Experiment(), name="run", runtime="local", patience=2, **places)
    write_atomically(folder.plan, plan.model_dump_json())
    return folder


def supervise(folder, beats=lambda round: {}, exits=None, rounds=3 * PATIENCE_ROUNDS):
    """On a clock that never waits. `beats` gives a round's heartbeats, as their fields by worker."""
    reports, cancel, polls = [], threading.Event(), iter(range(rounds * supervisor.POLLS_A_ROUND))

    def wait(_):
        if (poll := next(polls, None)) is None:
            return True
        if poll % supervisor.POLLS_A_ROUND == 0:
            for worker, fields in beats(poll // supervisor.POLLS_A_ROUND).items():
                usual = dict.fromkeys(Heartbeat.model_fields.keys() - {"idle", "objective"}, 1) | {
                    "beat": poll
                }
                write_atomically(folder.heartbeat(worker), Heartbeat(**usual | fields).model_dump_json())
        return False

    cancel.wait = wait
    job = Job(Experiment(), "run", folder, Path(), workers=2, cancel=cancel)
    try:
        supervisor.supervise(job, SimpleNamespace(exits=lambda: exits or {}), reports.append)
    except KeyboardInterrupt:
        return reports
    return "finished"


def test_a_worker_that_falls_silent_is_named_within_the_patience(folder):
    with pytest.raises(WorkerLostError, match="worker 1 is frozen"):
        supervise(folder, lambda round: {0: {}} if round else {0: {}, 1: {}}, rounds=PATIENCE_ROUNDS)


def test_a_worker_may_take_much_longer_to_start_but_not_for_ever(folder):
    assert supervise(folder, lambda round: {0: {}}) == []
    with pytest.raises(WorkerLostError, match="worker 1 did not start"):
        supervise(folder, lambda round: {0: {}}, rounds=40 * PATIENCE_ROUNDS)


def test_a_loss_that_is_not_finite_is_passed_on(folder):
    [progress] = supervise(folder, lambda round: {0: {"loss_sum": math.nan}, 1: {}}, rounds=1)
    assert math.isnan(progress.loss)


@pytest.mark.parametrize(
    ("other", "stuck"),
    [
        (lambda round: {}, True),
        (lambda round: {"balance": 0}, False),  # a message is under way
        (lambda round: {"order": 6}, False),  # an order is
        (lambda round: {"wakings": round}, False),
    ],
)
def test_a_standstill_needs_all_at_rest_and_nothing_under_way(folder, other, stuck):
    def beats(round):
        waiting = {"order": 7, "wakings": 1, "balance": 3, "waits": ["node 0 waits"]}
        done = waiting | {"balance": -3, "waits": []} | other(round)
        return {0: {"idle": Idle(**waiting)}, 1: {"idle": Idle(**done)}}

    if stuck:
        with pytest.raises(RunError, match="no node can go on: node 0 waits"):
            supervise(folder, beats)
    else:
        assert len(supervise(folder, beats)) == 3 * PATIENCE_ROUNDS


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (InputError("model: it is wrong"), InputError, "^model: it is wrong$"),
        (RunError("it diverged"), RunError, "^it diverged$"),
        (KeyError("mine"), RunError, "(?s)worker 1 raised KeyError: 'mine'.*its last line"),
        (RuntimeError("CUDA out of memory."), OutOfMemoryError, "worker 1 ran out of memory"),
        (InputError("model: it raised MemoryError"), OutOfMemoryError, "worker 1 ran out of memory"),
        (OSError(28, "No space left on device"), RunError, "the disk is full"),
    ],
)
def test_the_cause_comes_before_the_losses_that_follow_from_it(folder, error, kind, message):
    failures = {0: Failure.of(WorkerLostError(1, "cannot be reached"), 0), 1: Failure.of(error, 1)}
    for worker, failure in failures.items():
        write_atomically(folder.failure(worker), failure.model_dump_json())
    write_atomically(folder.log(1), b"\xff\n" * 100 + b"its last line")
    with pytest.raises(kind, match=message) as raised:
        supervise(folder, exits={worker: Exit(failure.status) for worker, failure in failures.items()})
    assert type(raised.value) is kind


def test_an_exit_is_a_success_only_if_the_results_are_there(folder):
    with pytest.raises(WorkerLostError, match="worker 0 ended with status 0"):
        supervise(folder, exits={0: Exit(Status.FINISHED)})
    folder.update_summary(status="finished")
    assert supervise(folder, exits={1: Exit(137)}) == "finished"
