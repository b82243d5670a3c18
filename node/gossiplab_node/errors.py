"""The failures that are told to a user in one message, with no traceback."""


class InputError(ValueError):
    """A file, key or value that the user gave is wrong. The command line exits with status 2."""


class RunError(Exception):
    """A valid experiment could not be carried out. The command line exits with status 1."""


class PeerError(RunError):
    """A peer sent something that the protocol does not allow."""


class OutOfMemoryError(RunError):
    """A worker ran out of memory. The run may fit if it has the machine to itself."""


class WorkerLostError(RunError):
    """A worker died, froze or was cut off. The run can start again from its last checkpoint."""

    def __init__(self, worker: int, how: str) -> None:
        super().__init__(f"worker {worker} {how}")
        self.worker, self.how = worker, how


def is_out_of_memory(error: BaseException) -> bool:
    """Tells a lack of memory from a fault in the code.

    Torch's CPU allocator, CUDA's libraries and C++ raise a plain RuntimeError, so only its text can tell.
    """
    text = f"{type(error).__name__}: {error}".lower()
    signs = (
        "memoryerror",
        "out of memory",
        "can't allocate memory",
        "cannot allocate memory",
        "std::bad_alloc",
    )
    return any(sign in text for sign in signs)
