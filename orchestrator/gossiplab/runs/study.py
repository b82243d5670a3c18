"""Gives a run other cells without training it again, and tells of cells as they finish."""

from collections.abc import Callable, Sequence
from statistics import fmean

import yaml
from rich.filesize import decimal

from gossiplab.configfile import dump_experiment
from gossiplab.report import PAGE
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.files import write_atomically

NAMES_SHOWN = 4


def revise_study(folder: RunFolder, experiment: Experiment) -> None:
    """Gives the run this experiment's `pruning` section. It is unfinished if that asks for more cells."""
    store = CellStore(folder, experiment)
    is_reopened = store.unfinished() and folder.read_summary()["status"] == "finished"
    if is_reopened:
        folder.update_summary(status="interrupted")
    stored = yaml.safe_load(folder.config.read_bytes())
    if is_reopened or stored.get("pruning") != experiment.dump().get("pruning"):
        (folder.path / PAGE).unlink(missing_ok=True)
        store.write_table()
        write_atomically(folder.config, dump_experiment(experiment), durable=True)


def left_alone_clause(names: Sequence[str]) -> str:
    """Ends a line about a cell with the first few weights that its strategy did not act on."""
    if not names:
        return ""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"; left alone: {', '.join(names[:NAMES_SHOWN])}{more}"


class CellWatch:
    """Prints a line for each cell of a running study as it finishes."""

    def __init__(self, folder: RunFolder, experiment: Experiment, notify: Callable[[str], object]) -> None:
        self._folder, self._store, self._notify = folder, CellStore(folder, experiment), notify
        self._awaited = self._store.unfinished()

    @property
    def has_begun(self) -> bool:
        return bool(self._store.cells) and self._folder.is_trained()

    def tell(self) -> None:
        """Tells of the cells that have finished since the last call."""
        store = self._store
        while self._awaited and store.is_finished(self._awaited[0]):
            cell, objective = self._awaited.pop(0), Objective.of(self._folder.read_summary())
            columns = objective.column, "sparsity", "batch_speedup", "file_bytes"
            score, sparsity, speedup, size = (fmean(row[key] for row in store.rows(cell)) for key in columns)
            self._notify(
                f"cell {len(store.cells) - len(self._awaited)}/{len(store.cells)} {cell.name}: "
                f"{objective.describe(score)}, {sparsity:.0%} of weights gone, {speedup:.1f}x as fast, "
                f"{decimal(round(size))}{left_alone_clause(store.left_alone(cell))}"
            )
