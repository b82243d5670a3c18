import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from gossiplab.runs import supervisor
from gossiplab.runs.session import RESTARTS, Session
from gossiplab.runtimes.local import runtime as local
from gossiplab_node.contract.plan import Plan
from gossiplab_node.errors import InputError, RunError
from gossiplab_node.worker.probe import is_serving

PATIENCE = 2


def set_supervisors_patience(monkeypatch, seconds):
    """The workers keep the patience of their plan."""

    def read(text):
        return Plan.model_validate_json(text).model_copy(update={"patience": seconds})

    monkeypatch.setattr(supervisor, "Plan", SimpleNamespace(model_validate_json=read))


def is_busy(process):
    """Whether any of its threads computes, or waits for a core or for the disk."""
    with suppress(OSError):
        threads = Path(f"/proc/{process.pid}/task").glob("*/stat")
        return any(thread.read_text().rpartition(")")[2].split()[0] in "RD" for thread in threads)
    return False


@pytest.fixture
def impatient(monkeypatch, wait_until):
    """The supervisor gives up soon, but its clock stands still while a worker is busy or is kept from a core."""
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", "1000")
    set_supervisors_patience(monkeypatch, PATIENCE)
    write = supervisor.write_atomically

    def begin_round(*arguments, **options):
        write(*arguments, **options)
        workers = psutil.Process().children(recursive=True)
        wait_until(lambda: not any(map(is_busy, workers)))

    monkeypatch.setattr(supervisor, "write_atomically", begin_round)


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


def test_a_worker_gives_signs_of_life_throughout_a_long_step(doomed, wait_until):
    run, beats = doomed({"act": "compute", "phase": "step", "worker": 0}), set()

    def has_beaten_often():
        beats.add(run.folder.heartbeat(0).read_bytes())
        return len(beats) > 5

    with ThreadPoolExecutor() as pool:
        notes = pool.submit(run.finish)
        wait_until(lambda: run.struck().exists() or notes.done())
        try:
            address = Plan.model_validate_json(run.folder.plan.read_bytes()).addresses[0]
            wait_until(has_beaten_often)
            wait_until(lambda: is_serving(address))
        finally:
            run.struck().unlink()
        assert notes.result() == []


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
        own = [type(run)(Session(runtime, None), run.folder) for run in runs]
        results = [pool.submit(run.finish) for run in own]
        wait_until(lambda: all(run.struck().exists() for run in runs))
        server.kill()
        assert [len(result.result()) for result in results] == [1, 1]
    assert all(run.is_as_if_undisturbed() for run in runs)


@pytest.mark.parametrize("lease", ["stands still", "is another's"])
def test_workers_leave_when_their_supervisor_has(doomed, monkeypatch, lease):
    """The supervisor's pipe to the fork server stays open here, as nothing like it exists for a container."""
    monkeypatch.setenv("GOSSIPLAB_PATIENCE", str(1 if lease == "stands still" else 1000))
    set_supervisors_patience(monkeypatch, 1000)
    workers = (
        1 if lease == "stands still" else 2
    )  # impatient workers would give up on a peer that is only slow
    run, write = doomed({"act": "wait", "worker": 0}), supervisor.write_atomically

    def renew(path, content, **options):
        logs = "".join(log.read_text() for log in run.folder.path.glob("logs/*"))
        if not run.struck().exists() or "the orchestrator is gone" in logs:
            write(path, content, **options)
        elif lease == "is another's":
            write(path, f"another {os.urandom(4).hex()}")

    monkeypatch.setattr(supervisor, "write_atomically", renew)
    assert "left while this command was suspended" in run.finish(workers)[0]
    assert run.is_as_if_undisturbed()


MISMATCHED = """
from gossiplab_node.algorithms import Algorithm

class Deaf(Algorithm):
    async def communicate(self, peers, round):
        await peers.exchange({1: b"unheard"} if self.node == 0 and round.index > 1 else {}, [])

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
