"""The Python API. Its functions block, and use no event loop, signal handler or fork."""

from typing import TYPE_CHECKING, Any

from gossiplab.configfile import Config, Overrides
from gossiplab.paths import Folder
from gossiplab.runs.display import Display
from gossiplab.runs.launch import start_run
from gossiplab.runs.placement import Placement
from gossiplab.sweeps.launch import start_sweep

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
    **options: Any,
) -> "Results":
    """Runs one experiment into a new folder, as `gossiplab run` does, and returns its results.

    Args:
        config: The path of an experiment file, the name of a shipped one, or such a file's content as a dict.
        overrides: Settings that replace the file's, as `{"train.steps": 100}` or `["train.steps=100"]`.
        runtime: Where the workers run: `local`, `docker`, `kubernetes`, or `auto` for Docker if it can be had.
        workers: How many processes host the nodes. By default the runtime chooses.
        out: A new or empty folder for the results. By default one is made under runs/.
        dashboard: Whether to start the dashboard, which stays until `gossiplab down`.
        quiet: Whether to print nothing.
        **options: The runtime's own options, named as in `gossiplab run --help`. Kubernetes has `image`,
            `namespace`, `claim`, `resources` and `wait`.

    Raises:
        InputError: A file, key or value is wrong.
        RunError: The run could not be carried out.

    Example:
        >>> results = gossiplab.run("quickstart", {"topology": "torus"}, runtime="local")
        >>> results.metrics.groupby("step").loss.mean()
    """
    placement = Placement(runtime, workers, None, dashboard, options)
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
    **options: Any,
) -> "Results":
    """Runs the points that `out` does not hold finished, as `gossiplab sweep` does, and returns all results.

    Args:
        config: The path of a sweep's file, the name of a shipped one, or such a file's content as a dict.
        overrides: As for `run`. One with a list of values, such as `{"seed": range(3)}`, is swept too.
        runtime: As for `run`.
        workers: How many processes each run gets. By default it is one, while enough runs wait.
        jobs: The most runs at once. By default it is as many as fit.
        out: The sweep's folder, which may hold earlier runs. By default it is runs/ and the file's name.
        dashboard: As for `run`.
        quiet: As for `run`.
        **options: As for `run`.

    Raises:
        InputError: A file, key or value is wrong.
        RunError: Some runs failed. The others went on, and `load` reads those that finished.

    Example:
        >>> results = gossiplab.sweep("quickstart", {"seed": range(3), "topology": ["ring", "torus"]})
        >>> results.runs.groupby("topology").bytes_sent.mean()
    """
    placement = Placement(runtime, workers, jobs, dashboard, options)
    with Display(quiet) as display:
        folder = start_sweep(config, overrides, out, placement, display)
        display.notify(f"Results: {folder.path}")
    return load(folder.path)


def load(*folders: Folder) -> "Results":
    """Reads the results of earlier runs into pandas frames.

    Args:
        *folders: Run folders and sweep folders, in any mixture.

    Example:
        >>> results = gossiplab.load("runs/quickstart", "runs/baseline")
        >>> results.runs[["seed", "bytes_sent"]]
    """
    from gossiplab import results

    return results.load(*folders)
