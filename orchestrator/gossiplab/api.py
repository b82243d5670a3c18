"""What `gossiplab.run` and `gossiplab.sweep` do. They block, and use no event loop, signal handler or fork."""

from typing import TYPE_CHECKING

from gossiplab.configfile import Config, Overrides
from gossiplab.paths import Folder
from gossiplab.runs.display import Display
from gossiplab.runs.launch import start_run
from gossiplab.runs.session import Placement
from gossiplab.runtimes.kubernetes.cluster import Cluster
from gossiplab.sweeps.launch import start_sweep
from gossiplab_node.errors import InputError

if TYPE_CHECKING:
    from gossiplab.results import Results


def run(
    config: Config,
    overrides: Overrides = (),
    *,
    runtime: str = "auto",
    workers: int | None = None,
    out: Folder | None = None,
    dashboard: bool = False,
    quiet: bool = False,
    image: str | None = None,
    namespace: str | None = None,
    claim: str | None = None,
    resources: str | None = None,
    wait: float | None = None,
) -> "Results":
    """Runs one experiment into a new folder, as `gossiplab run` does.

    `config` is a path, the name of a shipped file, or such a file's content as a dict. `overrides` is like
    `{"train.steps": 100}` or `["train.steps=100"]`. Raises InputError for bad input, and RunError for a failure.
    `image` and the arguments after it are for Kubernetes.
    """
    _require_counts(workers=workers)
    cluster = Cluster(image, namespace, claim, resources, wait)
    placement = Placement(runtime, workers, None, dashboard, cluster, keep_runtime=True)
    with Display(quiet) as display:
        folder = start_run(config, overrides, out, placement, display)
        display.notify(f"Results: {folder.path}")
    return load(folder.path)


def sweep(
    config: Config,
    overrides: Overrides = (),
    *,
    runtime: str = "auto",
    workers: int | None = None,
    jobs: int | None = None,
    out: Folder | None = None,
    dashboard: bool = False,
    quiet: bool = False,
    image: str | None = None,
    namespace: str | None = None,
    claim: str | None = None,
    resources: str | None = None,
    wait: float | None = None,
) -> "Results":
    """Runs the points that `out` does not hold finished, as `gossiplab sweep` does.

    An override with a list, such as `{"seed": range(3)}`, is swept too. If a run fails, the others go on, and
    RunError is raised at the end; `load` then reads those that finished.
    """
    _require_counts(workers=workers, jobs=jobs)
    cluster = Cluster(image, namespace, claim, resources, wait)
    placement = Placement(runtime, workers, jobs, dashboard, cluster, keep_runtime=True)
    with Display(quiet) as display:
        folder = start_sweep(config, overrides, out, placement, display)
        display.notify(f"Results: {folder.path}")
    return load(folder.path)


def load(*folders: Folder) -> "Results":
    """Reads run and sweep folders into pandas frames."""
    from gossiplab import results

    return results.load(*folders)


def _require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise InputError(f"`{name}` must be a whole number of at least 1, not {count!r}")
