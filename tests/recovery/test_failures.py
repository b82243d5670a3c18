import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from gossiplab import supervisor
from gossiplab.lab import Lab
from gossiplab.runs import RESTARTS
from gossiplab.runtimes import local
from gossiplab_node.errors import InputError, RunError

PATIENCE = 2


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", str(PATIENCE))


@pytest.mark.parametrize("worker", [0, 1])
def test_a_frozen_worker_is_named(doomed, impatient, worker):
    run = doomed({"act": "freeze", "worker": worker})
    assert run.finish()[0] == f"Worker {worker} is frozen. Starting again from the last checkpoint."
    assert "from the checkpoint at step 14" in run.log()
    assert run.is_as_if_undisturbed()


@pytest.mark.parametrize("patience", ["soon", "0", "nan"])
def test_a_senseless_patience_is_bad_input(doomed, monkeypatch, patience):
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", patience)
    with pytest.raises(InputError, match="GOSSIPLAB_PATIENCE must be a number of seconds"):
        doomed().finish()


def test_a_long_step_is_not_taken_for_death(doomed, impatient):
    run = doomed({"act": "compute", "phase": "step", "worker": 0, "patience": PATIENCE})
    assert run.finish() == []
    assert run.struck().exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_100_kbit_link_is_taken_neither_for_death_nor_for_a_standstill(run, impatient, workers):
    config = {"nodes": 2, "data": "digits", "algorithm": "dpsgd", "link": {"rate": "100kbit"}}
    finished = run(config, "model={name: mlp, options: {hidden: 200}}", "train.steps=1", workers=workers)
    assert finished.notes == []
    seconds_for_one_message = 8 * finished.summary["bytes_sent"] / 2 / 100_000
    assert seconds_for_one_message > 2 * PATIENCE


def test_restarts_that_get_no_further_end_with_the_workers_last_lines(doomed):
    run = doomed(*[{"act": "crash", "phase": "step", "entry": 1}] * (RESTARTS + 1))
    with pytest.raises(RunError, match=f"worker 1 was killed by signal 11, and {RESTARTS} restarts") as error:
        run.finish()
    assert "worker-1.log" in str(error.value) and "in _crash" in str(error.value)
    assert run.folder.read_summary()["status"] == "failed"


def test_restarts_that_get_further_are_not_counted_against_a_run(doomed):
    run = doomed(*[{"entry": 2}] * (RESTARTS + 1))
    assert len(run.finish()) == run.folder.read_summary()["restarts"] == RESTARTS + 1
    assert run.is_as_if_undisturbed()


@pytest.mark.parametrize(
    ("act", "verdict"),
    [
        ("fail", r"(?s)worker 1 raised ZeroDivisionError: a mistake in my model.*victim\.py"),
        ("allocate", "worker 1 ran out of memory"),
    ],
)
def test_an_error_that_would_come_again_is_reported_with_no_restart(doomed, act, verdict):
    run = doomed({"act": act, "phase": "step"})
    with pytest.raises(RunError, match=verdict):
        run.finish()
    summary = run.folder.read_summary()
    assert summary["status"] == "failed" and "worker 1" in summary["error"] and "restarts" not in summary


def test_a_kill_by_the_kernel_for_want_of_memory_is_reported_as_that(doomed, monkeypatch):
    run = doomed({"act": "kill"})
    monkeypatch.setattr(local, "_memory_kills", lambda: run.struck().exists())
    with pytest.raises(RunError, match="worker 1 ran out of memory, and was killed"):
        run.finish()


def test_another_programs_memory_kill_is_soon_forgotten(monkeypatch):
    now, count = [0], [0]
    monkeypatch.setattr(local, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(local, "_memory_kills", lambda: count[0])
    watch, count[0] = local.MemoryWatch(), 1
    verdicts = []
    for now[0] in range(1, 2 * watch.SECONDS):
        watch.sample()
        verdicts.append(watch.killed_lately())
    assert verdicts[0] and not verdicts[-1]


def test_a_killed_fork_server_takes_its_workers_along_and_is_replaced(doomed, wait_until):
    runs = [doomed({"act": "wait"}) for _ in range(2)]
    before = set(psutil.Process().children())
    with closing(local.LocalRuntime()) as runtime, ThreadPoolExecutor() as pool:
        [server] = set(psutil.Process().children()) - before
        own = [type(run)(Lab(runtime, None), run.folder) for run in runs]
        results = [pool.submit(run.finish) for run in own]
        wait_until(lambda: all(run.struck().exists() for run in runs))
        server.kill()
        assert [len(result.result()) for result in results] == [1, 1]
    assert all(run.is_as_if_undisturbed() for run in runs)


@pytest.mark.parametrize("lease", ["stands still", "is another's"])
def test_workers_leave_when_their_supervisor_has(doomed, monkeypatch, lease):
    """The supervisor's pipe to the fork server stays open here, as nothing like it exists for a container."""
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", str(1 if lease == "stands still" else 1000))
    run, write = doomed({"act": "wait"}), supervisor.write_atomically

    def renew(path, content, **options):
        if (
            not run.struck().exists()
            or "the orchestrator is gone" in run.log() + run.folder.log(1).read_text()
        ):
            write(path, content, **options)
        elif lease == "is another's":
            write(path, f"another {os.urandom(4).hex()}")

    monkeypatch.setattr(supervisor, "write_atomically", renew)
    assert "left while this command was suspended" in run.finish()[0]
    assert run.is_as_if_undisturbed()


MISMATCHED = """
from gossiplab_node.algorithms import Algorithm

class Deaf(Algorithm):
    async def communicate(self, peers, round):
        await peers.exchange({1: b"unheard"} if self.node == 0 else {}, [])

class Mute(Algorithm):
    async def communicate(self, peers, round):
        await peers.exchange({1: b"heard"} if self.node == 0 else {}, [1 - self.node])
"""


@pytest.mark.parametrize(
    ("name", "workers", "wait"),
    [("Mute", 2, "node 0 waits to hear from node 1"), ("Deaf", 1, "node 0 waits for node 1 to receive")],
)
def test_an_algorithm_that_would_wait_for_ever_is_stopped(run, tmp_path, impatient, name, workers, wait):
    (tmp_path / "mine.py").write_text(MISMATCHED)
    config = {"nodes": 2, "model": "softmax", "data": "digits", "algorithm": f"{tmp_path}/mine.py:{name}"}
    with pytest.raises(RunError, match=f"do not match.*{wait}"):
        run(config, workers=workers)
