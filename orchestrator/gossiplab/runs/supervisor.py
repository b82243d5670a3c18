"""Watches one attempt at a run, on any runtime, through the workers' heartbeats and exits."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gossiplab.runtimes.runtime import Exit, Job, Workers
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.status import Failure, Heartbeat, Idle, Lease, Status
from gossiplab_node.errors import InputError, OutOfMemoryError, RunError, WorkerLostError
from gossiplab_node.files import write_atomically

POLL = 0.025
POLLS_A_ROUND = 10
DISK_FULL = "the disk is full. All that was saved is intact: free some space, then run `gossiplab resume {}`"


@dataclass(frozen=True)
class Progress:
    """How far a run has come. `step`, `loss` and `score`, the objective's value, are means over the nodes."""

    step: float
    steps: int
    bytes_sent: int
    objective: Objective | None
    """None until the first evaluation, before which `loss` and `score` mean nothing."""
    loss: float
    score: float
    metrics_ports: Mapping[int, int]


def supervise(job: Job, workers: Workers, report: Callable[[Progress], object]) -> None:
    """Returns when the run has finished. Raises WorkerLostError if it is worth starting again."""
    folder = job.folder
    plan = Plan.model_validate_json(folder.plan.read_bytes())
    beats: dict[int, Heartbeat] = {}
    # Rounds are counted, rather than seconds, so that a supervisor that was suspended blames nobody.
    silent_rounds = dict.fromkeys(range(job.workers), 0)
    holder, standstill = os.urandom(8).hex(), _Standstill()
    for renewal in itertools.count():
        # Whatever the umask: root's containers run as another user. The folder keeps everyone else out.
        write_atomically(folder.lease, " ".join(Lease(holder, str(renewal))), mode=0o644)
        for _ in range(POLLS_A_ROUND):
            if job.cancel.wait(POLL):
                raise KeyboardInterrupt
            exits = workers.exits()
            if exits:
                if folder.read_summary()["status"] == "finished":
                    return
                raise _cause(folder, exits)

        for worker in silent_rounds:
            silent_rounds[worker] += 1
            with suppress(FileNotFoundError):
                beat = Heartbeat.model_validate_json(folder.heartbeat(worker).read_bytes())
                if beat != beats.get(worker):
                    beats[worker], silent_rounds[worker] = beat, 0
            patience = 0.8 * plan.patience if worker in beats else plan.start_up_patience
            if silent_rounds[worker] * POLL * POLLS_A_ROUND > patience:
                raise WorkerLostError(worker, "is frozen" if worker in beats else "did not start")
        if len(beats) == job.workers and all(beat.metrics_port for beat in beats.values()):
            report(_progress(beats, job.experiment.nodes))
            standstill.check([beat.idle for beat in beats.values()], plan.patience)


class _Standstill:
    """Notices an algorithm whose nodes wait for messages that none of them will send."""

    def __init__(self) -> None:
        self._idles: list[Idle] = []
        self._rounds = 0

    def check(self, latest: Sequence[Idle | None], patience: float) -> None:
        idles = [idle for idle in latest if idle]
        waits = [wait for idle in idles for wait in idle.waits]
        stuck = (
            waits
            and len(idles) == len(latest)
            and idles == self._idles
            and len({idle.order for idle in idles}) == 1
            and sum(idle.balance for idle in idles) == 0
        )
        self._idles, self._rounds = idles, self._rounds + 1 if stuck else 0
        # Longer than it takes to notice a frozen worker, whose last heartbeat may show it idle.
        if self._rounds * POLL * POLLS_A_ROUND > 1.5 * patience:
            raise RunError(
                f"the algorithm's sends and receives do not match, so no node can go on: {'; '.join(waits[:6])}"
            )


def _progress(beats: Mapping[int, Heartbeat], nodes: int) -> Progress:
    evaluated = sum(beat.evaluated for beat in beats.values())
    return Progress(
        step=sum(beat.step_sum for beat in beats.values()) / nodes,
        steps=beats[0].steps,
        bytes_sent=sum(beat.bytes_sent for beat in beats.values()),
        objective=beats[0].objective if evaluated else None,
        loss=sum(beat.loss_sum for beat in beats.values()) / max(1, evaluated),
        score=sum(beat.objective_sum for beat in beats.values()) / max(1, evaluated),
        metrics_ports={worker: beat.metrics_port or 0 for worker, beat in beats.items()},
    )


def _cause(folder: RunFolder, exits: Mapping[int, Exit]) -> Exception:
    """The error that the exits amount to. Those that only tell of another worker's loss come last."""
    worker, exit = min(exits.items(), key=lambda item: (item[1].status == Status.PEER_LOST, item[0]))
    if exit.out_of_memory:
        return OutOfMemoryError(f"worker {worker} ran out of memory, and was killed")
    if exit.status == Status.DISK_FULL:
        return RunError(DISK_FULL.format(folder.path))
    if exit.status == Status.ABANDONED:
        return WorkerLostError(worker, "left while this command was suspended")
    if not folder.failure(worker).exists():
        if exit.status > 128:
            return WorkerLostError(worker, f"was killed by signal {exit.status - 128}")
        return WorkerLostError(worker, f"ended with status {exit.status}")
    failure = Failure.model_validate_json(folder.failure(worker).read_bytes())
    if failure.status == Status.PEER_LOST:
        return WorkerLostError(failure.worker, failure.message)
    if failure.status == Status.BAD_INPUT:
        return InputError(failure.message)
    kind = OutOfMemoryError if failure.status == Status.OUT_OF_MEMORY else RunError
    return kind(failure.message + (f"\n{log_tail(folder, worker)}" if failure.unexpected else ""))


def log_tail(folder: RunFolder, worker: int, lines: int = 15) -> str:
    """The end of a worker's log, for an error message."""
    path = folder.log(worker)
    text = path.read_text(errors="replace") if path.exists() else ""
    last = text.splitlines()[-lines:]
    if last and last[-1].startswith("Extension modules:"):  # a crash's traceback has the innermost call first
        before, crash, after = text.rpartition("Fatal Python error")
        last = before.splitlines()[-3:] + (crash + after).splitlines()[: lines - 3]
    return "\n".join([f"The end of {path}:", *(f"  {line}" for line in last)])
