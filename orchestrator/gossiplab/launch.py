"""Takes a single run from its file to its results, for the command line and the Python API alike."""

import shlex
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from gossiplab.lab import Lab
from gossiplab.loading import Config, Overrides, load_experiment
from gossiplab.means import Means
from gossiplab.paths import Folder, destination
from gossiplab.report import PAGE, write_report
from gossiplab.runs import Observer, create_run, fresh_folder, length_notices, prepare, require_empty
from gossiplab.stored import stored_experiment
from gossiplab.traces import present_code
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.runfolder import RunFolder


def start_run(
    config: Config, overrides: Overrides, out: Folder | None, means: Means, observer: Observer
) -> RunFolder:
    loaded = load_experiment(config, overrides)
    place = destination(out or "runs")
    if out:
        require_empty(place)
    for notice in loaded.notices:
        observer.notify(f"Note: {notice}")
    with means.lab(observer.notify) as lab:
        data = prepare(loaded.experiment)
        for notice in length_notices(loaded.experiment, data):
            observer.notify(f"Note: {notice}")
        code = present_code(loaded.experiment, data)
        folder = create_run(loaded.experiment, place if out else fresh_folder(loaded.name), code)
        _finish(lab, loaded.experiment, data, folder, means.workers, observer)
    leave_report(folder.path, observer.notify)
    return folder


def resume_run(path: Path, means: Means, observer: Observer) -> RunFolder:
    folder = RunFolder(path.resolve())
    if (summary := folder.read_summary())["status"] != "finished":
        experiment, means = stored_experiment(folder), means.over(summary)
        with means.lab(observer.notify) as lab:
            _finish(lab, experiment, prepare(experiment), folder, means.workers, observer)
    if not (folder.path / PAGE).exists():
        leave_report(folder.path, observer.notify)
    return folder


def _finish(
    lab: Lab, experiment: Experiment, data: Path, folder: RunFolder, workers: int | None, observer: Observer
) -> None:
    threading.Thread(target=_import_report, daemon=True).start()
    try:
        lab.run(experiment, data, folder, workers, observer)
    except KeyboardInterrupt:
        observer.notify(f"Interrupted. Go on with: gossiplab resume {shlex.quote(str(folder.path))}")
        raise


def _import_report() -> None:
    """Takes about as long as the workers need to start."""
    with suppress(Exception):  # `leave_report` will meet it again
        import_module("gossiplab.report.document")


def leave_report(folder: Path, notify: Callable[[str], object]) -> None:
    """Writes a run's or a sweep's report.html. It is only a view of the results, so its failure fails no run."""
    try:
        write_report([folder], folder / PAGE)
    except Exception as error:
        notify(f"No report for {folder}: {type(error).__name__}: {error}")
