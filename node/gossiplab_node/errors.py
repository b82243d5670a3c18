"""The failures that are told to a user in one message, with no traceback."""


class InputError(ValueError):
    """A file, key or value that the user gave is wrong. The command line exits with status 2."""


class RunError(Exception):
    """A valid experiment could not be carried out. The command line exits with status 1."""


class PeerError(RunError):
    """A peer sent something that the protocol does not allow."""
