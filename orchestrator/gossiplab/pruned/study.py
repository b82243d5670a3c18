"""Gives a run other cells without training it again, and tells of cells as they finish."""

from collections.abc import Callable, Sequence
from statistics import fmean

import yaml
from rich.filesize import decimal

from gossiplab.loading import dump_experiment
from gossiplab.report import PAGE
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder
from gossiplab_node.service.cells import CellBook

NAMES_SHOWN = 4


def revise_study(folder: RunFolder, experiment: Experiment) -> None:
    """Gives the run this experiment's `pruning` section. It is unfinished if that asks for more cells."""
    book = CellBook(folder, experiment)
    if reopened := book.unfinished() and folder.read_summary()["status"] == "finished":
        folder.update_summary(status="interrupted")
    if reopened or yaml.safe_load(folder.config.read_bytes()).get("pruning") != experiment.dump().get(
        "pruning"
    ):
        (folder.path / PAGE).unlink(missing_ok=True)
        book.write_table()
        write_atomically(folder.config, dump_experiment(experiment), durable=True)


def left_alone_clause(names: Sequence[str]) -> str:
    """The end of a line about a cell."""
    if not names:
        return ""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"; left alone: {', '.join(names[:NAMES_SHOWN])}{more}"


class CellWatch:
    def __init__(self, folder: RunFolder, experiment: Experiment, notify: Callable[[str], object]) -> None:
        self._folder, self._book, self._notify = folder, CellBook(folder, experiment), notify
        self._awaited = self._book.unfinished()

    @property
    def has_begun(self) -> bool:
        return bool(self._book.cells) and self._folder.is_trained()

    def tell(self) -> None:
        """A line for each cell that has finished since the last call."""
        book = self._book
        while self._awaited and book.is_finished(self._awaited[0]):
            rows = book.rows(cell := self._awaited.pop(0))
            accuracy, sparsity, speedup, size = (
                fmean(row[key] for row in rows)
                for key in ("accuracy", "sparsity", "batch_speedup", "file_bytes")
            )
            self._notify(
                f"cell {len(book.cells) - len(self._awaited)}/{len(book.cells)} {cell.name}: {accuracy:.2%}, "
                f"{sparsity:.0%} of weights gone, {speedup:.1f}x as fast, {decimal(round(size))}"
                + left_alone_clause(book.left_alone(cell))
            )
