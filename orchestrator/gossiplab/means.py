"""Where runs take place, which decides none of their figures."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Self

from gossiplab.lab import Lab, open_lab
from gossiplab.runtimes import require_known
from gossiplab.runtimes.kubernetes.cluster import NO_CLUSTER, Cluster


@dataclass(frozen=True)
class Means:
    runtime: str | None = None
    """By default the one that the folder had, or `auto`."""
    workers: int | None = None
    jobs: int | None = None
    dashboard: bool = False
    cluster: Cluster = NO_CLUSTER
    keep_runtime: bool = False

    def __post_init__(self) -> None:
        require_known(self.runtime or "auto")

    def over(self, record: Mapping[str, Any]) -> Self:
        """For going on with a run's summary or a sweep's index.

        A machine's defaults follow from its cores. A cluster's size is unknown, so there the earlier choices stand.
        """
        runtime = self.runtime or record.get("runtime")
        if runtime != "kubernetes":
            return replace(self, runtime=runtime)
        earlier = record if record.get("runtime") == runtime else {}
        workers, jobs = self.workers or earlier.get("workers"), self.jobs or earlier.get("jobs")
        return replace(self, runtime=runtime, workers=workers, jobs=jobs, cluster=self.cluster.over(record))

    def lab(self, notify: Callable[[str], object]) -> AbstractContextManager[Lab]:
        return open_lab(
            self.runtime or "auto", self.dashboard, notify, self.cluster, keep_runtime=self.keep_runtime
        )
