"""A runtime that the product does not have: each worker is a plain child process."""

from dataclasses import dataclass

from gossiplab.runtimes import option


@dataclass(frozen=True)
class Options:
    launch_log: str | None = option("Plain: a file that gets a line for each worker.")
