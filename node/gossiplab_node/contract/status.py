"""What a worker tells its supervisor, through small files in the run folder and its exit status."""

from enum import IntEnum
from typing import NamedTuple, Self

from pydantic import BaseModel

from gossiplab_node.contract.objective import Objective
from gossiplab_node.errors import InputError, RunError, WorkerLostError, is_out_of_memory
from gossiplab_node.files import is_disk_full


class Lease(NamedTuple):
    """The one signal that goes the other way. Its file holds the two words."""

    holder: str
    """Another for each attempt."""
    renewal: str


class Idle(BaseModel):
    """A worker whose nodes are all done with the order, or waiting for others."""

    order: int
    wakings: int
    """It is the same in two heartbeats only if the nodes did nothing in between."""
    balance: int
    waits: list[str]


class Heartbeat(BaseModel, ser_json_inf_nan="constants"):
    """Sums are over the worker's nodes."""

    beat: int
    metrics_port: int | None
    steps: int
    """Of the whole run; 0 until the nodes are built."""
    step_sum: int
    bytes_sent: int
    evaluated: int
    loss_sum: float
    objective_sum: float
    objective: Objective | None = None
    """None until the nodes are built."""
    idle: Idle | None = None


class Status(IntEnum):
    FINISHED = 0
    ERROR = 3
    """Starting again would end the same way."""
    BAD_INPUT = 4
    PEER_LOST = 5
    DISK_FULL = 6
    """A status of its own, since no file can be written to say so."""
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
