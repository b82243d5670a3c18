"""Takes a sweep from its file to its results, for the command line and the Python API alike."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gossiplab.configfile import Config, Overrides, Point, load_sweep
from gossiplab.paths import Folder, destination
from gossiplab.report import PAGE
from gossiplab.runs.display import Display
from gossiplab.runs.folder import length_notices, prepare
from gossiplab.runs.launch import leave_report
from gossiplab.runs.placement import Placement
from gossiplab.stored.experiment import stored_experiment
from gossiplab.stored.state import NOT_STARTED, state_in
from gossiplab.sweeps.folder import DAMAGED, SweepFolder, summary_of
from gossiplab.sweeps.packing import Packing
from gossiplab.sweeps.scheduler import PendingRun, Scheduler
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError, RunError


def list_sweep(config: Config, overrides: Overrides, out: Folder | None, display: Display) -> None:
    """Shows what `start_sweep` would find, after the same checks. It writes nothing but prepared data."""
    sweep, points, _ = _checked(config, overrides, out, display)
    runs = sweep.assign_folders(points)
    for run in runs:
        keys = "  ".join(f"{key}={value}" for key, value in run.keys.items())
        display.notify(f"{run.state:<12}{keys or run.folder.path.name}")
    display.notify(f"{_count_states(run.state for run in runs)}, in {sweep.path}")


def start_sweep(
    config: Config, overrides: Overrides, out: Folder | None, placement: Placement, display: Display
) -> SweepFolder:
    """Runs the points that the folder does not hold finished. Raises RunError at the end if any failed."""
    sweep, points, name = _checked(config, overrides, out, display)
    with sweep.held():
        runs = sweep.assign_folders(points)
        sweep.adopt(name, runs)
        pending = [
            PendingRun(run.experiment, run.data, run.folder, display)
            for run in runs
            if run.state != "finished"
        ]
        _finish(sweep, pending, placement, display)
    return sweep


def resume_sweep(path: Path, placement: Placement, display: Display) -> SweepFolder:
    """Goes on with the points that the folder has, whatever has become of the sweep's file."""
    sweep, runs = SweepFolder(path.resolve()), []
    with sweep.held():
        sweep.replace_damaged()
        folders = [folder for _, folder in sweep.runs()]
        if not folders:
            raise InputError(f"{path} has no runs yet; give its `gossiplab sweep` command again")
        for folder in folders:
            if not folder.path.exists():
                raise InputError(f"{folder.path} is gone; the `gossiplab sweep` command runs its point again")
            if _state(folder) not in ("finished", DAMAGED):
                experiment = stored_experiment(folder)
                runs.append(PendingRun(experiment, prepare(experiment), folder, display))
        _finish(sweep, runs, placement, display)
    return sweep


def _checked(
    config: Config, overrides: Overrides, out: Folder | None, display: Display
) -> tuple[SweepFolder, list[Point], str]:
    points = load_sweep(config, overrides)
    name = points[0].loaded.name
    sweep = SweepFolder(destination(out or Path("runs") / name).resolve())
    sweep.require_ours()
    notices = []
    prepared: dict[object, Path] = {}  # each split is checked once, however many points share it
    for point in points:
        experiment = point.loaded.experiment
        split = experiment.data.model_dump_json(), experiment.nodes, experiment.seed
        try:
            prepared[split] = prepared.get(split) or prepare(experiment)
            notices += point.loaded.notices + length_notices(experiment, prepared[split])
        except InputError as error:
            keys = " ".join(f"{key}={value}" for key, value in point.keys.items())
            raise InputError(f"{error}\nIn the sweep's run with {keys}" if keys else str(error)) from None
    for notice in dict.fromkeys(notices):
        display.notify(f"Note: {notice}")
    return sweep, points, name


def _count_states(states: Iterable[str]) -> str:
    """Returns a line such as `24 runs: 12 finished, 2 interrupted, 10 not started`."""
    counts = Counter(states)
    order = "finished", "failed", "interrupted", DAMAGED, NOT_STARTED
    parts = (f"{counts[state]} {state}" for state in order if counts[state])
    runs = "1 run" if counts.total() == 1 else f"{counts.total()} runs"
    return f"{runs}: {', '.join(parts)}"


def _finish(sweep: SweepFolder, runs: Sequence[PendingRun], placement: Placement, display: Display) -> None:
    folders = [folder for _, folder in sweep.runs()]
    display.notify(_count_states(map(_state, folders)))
    try:
        if runs:
            _carry_out(sweep, runs, len(folders), placement.continuing(sweep.read()), display)
    except KeyboardInterrupt:
        display.notify(
            f"Interrupted. Go on with the same command, or: gossiplab resume {shlex.quote(str(sweep.path))}"
        )
        raise
    finally:
        sweep.write_table()
    unfinished = [folder.path.name for folder in folders if _state(folder) != "finished"]
    if len(unfinished) < len(folders):
        leave_report(sweep.path, display.notify)
    for folder in folders:
        _report_once(folder, display)
    if unfinished:
        names = unfinished if len(unfinished) <= 5 else [*unfinished[:5], "..."]
        raise RunError(
            f"{len(unfinished)} of {len(folders)} runs failed, and the same `sweep` command tries them again: "
            f"{', '.join(names)}\nResults: {sweep.path}"
        )


def _carry_out(
    sweep: SweepFolder, runs: Sequence[PendingRun], total: int, placement: Placement, display: Display
) -> None:
    """One thread writes the runs' reports and keeps results.csv current, so that no run waits for those."""

    def record(folder: RunFolder) -> None:
        sweep.write_table()
        _report_once(folder, display)

    with placement.session(display.notify) as session:
        runtime = session.runtime
        sweep.update(runtime=runtime.name, **runtime.options_to_record(sweep.read()))
        if runtime.options_key:
            sweep.update(workers=placement.workers, jobs=placement.jobs)
        packing = Packing(runtime.capacity(), placement.workers, placement.jobs)
        writer = ThreadPoolExecutor(1)
        try:
            scheduler = Scheduler(session, packing, runs, total, display)
            scheduler.carry_out(lambda folder: writer.submit(record, folder))
        finally:
            writer.shutdown(cancel_futures=True)


def _state(folder: RunFolder) -> str:
    return state_in(summary_of(folder))


def _report_once(folder: RunFolder, display: Display) -> None:
    if _state(folder) == "finished" and not (folder.path / PAGE).exists():
        leave_report(folder.path, display.notify)
