"""The failures that are told to a user in one message, with no traceback."""


class InputError(ValueError):
    """A file, key or value that the user gave is wrong. The command line exits with status 2."""


class RunError(Exception):
    """A valid experiment could not be carried out. The command line exits with status 1."""


class PeerError(RunError):
    """A peer sent something that the protocol does not allow."""


class WorkerLostError(RunError):
    """A worker died, froze or was cut off. The run can start again from its last checkpoint."""

    def __init__(self, worker: int, how: str) -> None:
        super().__init__(f"worker {worker} {how}")
        self.worker, self.how = worker, how
