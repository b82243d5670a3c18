"""Takes a single run from its file to its results, for the command line and the Python API alike."""

import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from gossiplab.configfile import Config, Overrides, load_experiment
from gossiplab.paths import Folder, destination
from gossiplab.report import PAGE, write_report
from gossiplab.runs.folder import create_run, fresh_folder, length_notices, prepare, require_empty
from gossiplab.runs.placement import Placement
from gossiplab.runs.session import Observer
from gossiplab.source.traces import present_code
from gossiplab.stored.experiment import stored_experiment
from gossiplab_node.contract.runfolder import RunFolder


def start_run(
    config: Config, overrides: Overrides, out: Folder | None, placement: Placement, observer: Observer
) -> RunFolder:
    loaded = load_experiment(config, overrides)
    path = destination(out or "runs")
    if out:
        require_empty(path)
    for notice in loaded.notices:
        observer.notify(f"Note: {notice}")
    with placement.session(observer.notify) as session:
        data = prepare(loaded.experiment)
        for notice in length_notices(loaded.experiment, data):
            observer.notify(f"Note: {notice}")
        code = present_code(loaded.experiment, data)
        folder = create_run(loaded.experiment, path if out else fresh_folder(loaded.name), code)
        with _running(folder, observer):
            session.run(loaded.experiment, data, folder, placement.workers, observer)
    leave_report(folder.path, observer.notify)
    return folder


def resume_run(path: Path, placement: Placement, observer: Observer) -> RunFolder:
    folder = RunFolder(path.resolve())
    summary = folder.read_summary()
    if summary["status"] != "finished":
        experiment, placement = stored_experiment(folder), placement.continuing(summary)
        with placement.session(observer.notify) as session, _running(folder, observer):
            session.run(experiment, prepare(experiment), folder, placement.workers, observer)
    if not (folder.path / PAGE).exists():
        leave_report(folder.path, observer.notify)
    return folder


@contextmanager
def _running(folder: RunFolder, observer: Observer) -> Iterator[None]:
    threading.Thread(target=_import_report, daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        observer.notify(f"Interrupted. Go on with: gossiplab resume {shlex.quote(str(folder.path))}")
        raise


def _import_report() -> None:
    """Imports the report's libraries while the workers start, which takes about as long."""
    with suppress(Exception):  # `leave_report` will meet it again
        import_module("gossiplab.report.document")


def leave_report(folder: Path, notify: Callable[[str], object]) -> None:
    """Writes a run's or a sweep's report.html. It is only a view of the results, so its failure fails no run."""
    try:
        write_report([folder], folder / PAGE)
    except Exception as error:
        notify(f"No report for {folder}: {type(error).__name__}: {error}")
