"""What `gossiplab prune`, `export` and `study` do. Each checks all that it can before it imports torch."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import locked
from gossiplab.runs.study import revise_study
from gossiplab.stored.experiment import rewrite_config, stored_code, stored_experiment, with_overrides
from gossiplab.stored.sweep_index import INDEX
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.pruning import Cell, read_percent
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.usercode import worker_plugins
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import Sources, loading_from

Notify = Callable[[str], object]

_MAY_CHANGE = dict.fromkeys(("pruning", "checkpoint"))


def read_cell(name: str) -> Cell:
    try:
        return Cell.named(name)
    except ValueError as error:
        raise InputError(f"the cell `{name}`: {error}") from None


def cell_of(strategy: str, percent: str, recovery: str) -> Cell:
    try:
        read_percent(percent)
    except ValueError as error:
        raise InputError(f"--percent: {error}") from None
    return read_cell(f"{strategy}-{percent}-{recovery}")


def prune_file(
    path: Path,
    cell: Cell,
    config: str | None,
    overrides: Sequence[str],
    out: Path | None,
    int8: bool,
    force: bool,
    notify: Notify,
) -> None:
    """Prunes the model in a file. Its experiment is `config`, or else that of the run folder that holds it."""
    if not path.is_file():
        hint = f"; for a run, name a file in {path / 'models'}" if RunFolder(path).summary.exists() else ""
        raise InputError(f"{path} is not a file{hint}")
    beside, code = RunFolder(path.resolve().parent.parent), Sources()
    if config is None and not beside.config.is_file():
        raise InputError(f"{path} is in no run folder; name its model and data in a file, and give --config")
    if config is None and beside.summary.exists():
        stored = stored_experiment(beside)
        experiment = with_overrides(stored, overrides)
        if worker_plugins(experiment) == worker_plugins(stored):
            code = stored_code(beside, experiment)
    else:
        experiment = load_experiment(config or beside.config, overrides).experiment
    named = re.fullmatch(r"node-(\d+)", path.stem) if config is None else None

    from gossiplab.export.exporter import Exporter, check_target

    out = out or Path(f"{path.stem}-{cell.name}{'-int8' if int8 else ''}.compact")
    check_target(out, int8, force)
    with loading_from(code):
        exporter = Exporter(experiment, int(named[1]) if named else 0)
        exporter.load_trained(path)
        notify(f"{path}: {exporter.describe()}")
        exporter.prune(cell)
        notify(f"{out}: {exporter.write(out, int8)}")


def export_cell(
    path: Path,
    name: str | None,
    limits: Sequence[str],
    node: int,
    out: Path | None,
    int8: bool,
    force: bool,
    notify: Notify,
) -> None:
    """Writes the named cell. With no `name` it writes the best cell within `limits`, or else the trained model."""
    folder = _run_folder(path)
    experiment = stored_experiment(folder)
    if not folder.is_trained():
        raise InputError(f"{path} has no trained models yet; go on with `gossiplab resume`")
    name = (name or ("best" if limits else "none")).strip().lower()
    if limits and name != "best":
        raise InputError("--within chooses a cell, so leave out --cell")
    cell = _best_cell(folder, experiment, limits) if name == "best" else read_cell(name)
    saved = CellStore(folder, experiment).model(cell, node)
    if cell.recovery == "finetune" and not saved.exists():
        remedy = "Add that cell with `gossiplab study`" + (", and pruning.finetune.save=all" if node else "")
        raise InputError(f"{path} has not saved node {node}'s model of {cell.name}. {remedy}")

    from gossiplab.export.exporter import Exporter, check_target

    default = path / "exports" / f"node-{node}-{cell.name}{'-int8.compact' if int8 else '.onnx'}"
    check_target(out or default, int8, force or out is None)
    with loading_from(stored_code(folder, experiment)):
        exporter = Exporter(experiment, node)
        if cell.recovery == "finetune":
            exporter.load_compact(saved)
        else:
            exporter.load_trained(folder.model(node))
            exporter.prune(cell)
        notify(f"{out or default}: {cell.name}, {exporter.write(out or default, int8)}")


def add_cells(path: Path, overrides: Sequence[str]) -> None:
    """Changes a run's `pruning` section, so that resuming it measures the new cells."""
    folder = _run_folder(path)
    stored = stored_experiment(folder)
    experiment = with_overrides(stored, overrides)
    if experiment.dump() | _MAY_CHANGE != stored.dump() | _MAY_CHANGE:
        raise InputError("only keys of `pruning` can change; any other needs a new run")
    if experiment.pruning is None:
        raise InputError(f"{path} has no `pruning` section; give one, such as pruning.percents=[40,80]")
    with locked(folder.path):
        rewrite_config(folder, stored)
        revise_study(folder, experiment)


def _run_folder(path: Path) -> RunFolder:
    if (path / INDEX).exists():
        raise InputError(f"{path} is a sweep; name one of the run folders in it")
    folder = RunFolder(path.resolve())
    folder.read_summary()  # refuses a folder that holds no run
    return folder


def _best_cell(folder: RunFolder, experiment: Experiment, limits: Sequence[str]) -> Cell:
    import pandas as pd

    from gossiplab.results.cells import best_cell, by_cell, limits_of

    if experiment.pruning is None or not folder.table("pruning").exists():
        raise InputError(f"{folder.path} has no cells to choose from; add some with `gossiplab study`")
    means = by_cell(pd.read_csv(folder.table("pruning"))).groupby(level=0, sort=False).mean()
    objective = Objective.of(folder.read_summary())
    if objective.validation_column not in means:
        raise InputError("a cell is chosen on validation data, and this run has no `data.validation`")
    pruning = with_overrides(experiment, [f"pruning.budget.{limit}" for limit in limits]).pruning
    assert pruning is not None
    most = limits_of(pruning.budget)
    name = best_cell(means, objective, most)
    if name is None:
        least = ", ".join(f"{column} is {means[column].min():,.6g}" for column in most)
        raise InputError(f"no cell is within the budget: the least {least}")
    return Cell.named(name)
