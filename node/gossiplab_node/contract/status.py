"""What a worker tells its supervisor, through small files in the run folder and its exit status."""

from enum import IntEnum
from typing import NamedTuple, Self

from pydantic import BaseModel

from gossiplab_node.contract.objective import Objective
from gossiplab_node.errors import InputError, RunError, WorkerLostError, is_out_of_memory
from gossiplab_node.files import is_disk_full


class Lease(NamedTuple):
    """The supervisor's sign of life to its workers. Its file holds the two fields, with a space between."""

    holder: str
    """A random name, new for each attempt, by which workers notice that another command has taken over."""
    renewal: str
    """A count that the supervisor keeps raising."""


class Idle(BaseModel):
    """A worker whose nodes are all done with the order, or waiting for others."""

    order: int
    wakings: int
    """How often the compute thread has woken. It is the same in two heartbeats only if no node did anything."""
    balance: int
    """Its links' count of what is under way. The counts of all workers sum to 0 when nothing is."""
    waits: list[str]
    """What some of its nodes are waiting for, in words."""


class Heartbeat(BaseModel, ser_json_inf_nan="constants"):
    """A worker's sign of life and its progress. The sums are over its nodes."""

    beat: int
    metrics_port: int | None
    steps: int
    """The length of the run, or 0 until the nodes are built."""
    step_sum: int
    bytes_sent: int
    evaluated: int
    loss_sum: float
    objective_sum: float
    objective: Objective | None = None
    """The task's objective, or None until the nodes are built."""
    idle: Idle | None = None


class Status(IntEnum):
    """A worker's exit status."""

    FINISHED = 0
    ERROR = 3
    """Starting again would end the same way."""
    BAD_INPUT = 4
    PEER_LOST = 5
    DISK_FULL = 6
    """A full disk has a status of its own, since no file can be written to say so."""
    ABANDONED = 7
    OUT_OF_MEMORY = 8


class Failure(BaseModel):
    status: Status
    worker: int
    """The worker at fault, which need not be the one that tells."""
    message: str
    unexpected: bool = False
    """Whether the worker's log has a traceback."""

    @classmethod
    def of(cls, error: BaseException, worker: int) -> Self:
        status, message = Status.ERROR, f"{type(error).__name__}: {error}"
        if isinstance(error, WorkerLostError):
            return cls(status=Status.PEER_LOST, worker=error.worker, message=error.how)
        if is_out_of_memory(error):
            status, message = Status.OUT_OF_MEMORY, f"worker {worker} ran out of memory ({message})"
        elif isinstance(error, InputError):
            status, message = Status.BAD_INPUT, str(error)
        elif isinstance(error, RunError):
            message = str(error)
        elif is_disk_full(error):
            status = Status.DISK_FULL
        else:
            message = f"worker {worker} raised {message}"
        return cls(
            status=status,
            worker=worker,
            message=message,
            unexpected=not isinstance(error, RunError | InputError),
        )
