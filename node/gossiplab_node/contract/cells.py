"""The store of a pruning study's cells, from which pruning.csv is written. It needs no torch.

Each cell has a folder under pruning/, named after the cell and the keys that it reads. It is finished once that
holds its rows, which are written last. Nothing is deleted, so a cell that is asked for again is found again.

The name also has the cell's revision, which goes up when a fix changes its figures. A study that is continued
therefore measures those cells again, and no others.
"""

import csv
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import is_plugin

Row = Mapping[str, float]

LEFT_ALONE = "pruning-left-alone"
"""The table that names what each cell's strategy did not act on."""

# These columns follow the cell and the objective. The others come after them in alphabetical order.
_MAIN_COSTS = ("latency_ms", "batch_latency_ms", "nonzero", "file_bytes")
_COUNTS = ("node", "nonzero", "parameters", "macs")


def revision(experiment: Experiment, cell: Cell) -> int:
    """A cell is measured again when this rises. Revision 1 mended `slim`, and all cells of a user's own model."""
    spec = ALGORITHMS.get(str(experiment.algorithm.name))
    of_algorithm = spec.finetune_revision if spec and cell.recovery == "finetune" else 0
    return max(of_algorithm, int(is_plugin(experiment.model.name) or cell.strategy == "slim"))


class CellStore:
    """Reads and writes the cells that an experiment asks for, in its run folder."""

    def __init__(self, folder: RunFolder, experiment: Experiment) -> None:
        self._folder, self._experiment, self._nodes = folder, experiment, experiment.nodes
        self._config = experiment.pruning or PruningConfig()
        self.cells = self._config.all_cells() if experiment.pruning else []

    def model(self, cell: Cell, node: int) -> Path:
        """The file of a node's model. A finished run may have an earlier revision's, which its table describes."""
        name = f"node-{node}.compact"
        homes = [self._home_at(cell, each) for each in range(revision(self._experiment, cell), -1, -1)]
        measured = [home for home in homes if (home / "rows.json").exists()]
        if measured and self._folder.read_summary()["status"] == "finished":
            return measured[0] / name
        return homes[0] / name

    def saved_nodes(self, cell: Cell) -> range:
        return self._config.finetune.saved_nodes(self._nodes) if cell.recovery == "finetune" else range(0)

    def is_finished(self, cell: Cell) -> bool:
        names = ["rows.json", *(self.model(cell, node).name for node in self.saved_nodes(cell))]
        return all((self._home(cell) / name).exists() for name in names)

    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if not self.is_finished(cell)]

    def record(self, cell: Cell, rows: Sequence[Row]) -> None:
        whole = [
            {key: int(row[key]) if key in _COUNTS or "bytes" in key else row[key] for key in sorted(row)}
            for row in rows
        ]
        write_atomically(self._home(cell) / "rows.json", json.dumps(whole), durable=True)
        self.write_table()

    def record_left_alone(self, cell: Cell, names: Sequence[str]) -> None:
        """Stores what the cell's strategy did not act on. Call it before `record`, which finishes the cell."""
        write_atomically(self._home(cell) / "left-alone.json", json.dumps(names), durable=True)

    def rows(self, cell: Cell) -> list[Row]:
        return self._read(cell, "rows.json")

    def left_alone(self, cell: Cell) -> list[str]:
        """Names what the cell's strategy did not act on. A cell that an earlier version measured names nothing."""
        return self._read(cell, "left-alone.json") if (self._home(cell) / "left-alone.json").exists() else []

    def write_table(self) -> None:
        """Writes the tables anew, with the finished cells of those that the experiment asks for now."""
        finished = list(filter(self.is_finished, self.cells))
        rows = [
            {**row, **cell._asdict(), "percent": f"{cell.percent:.12g}"}
            for cell in finished
            for row in self.rows(cell)
        ]
        objective = Objective.of(self._folder.read_summary() if rows else {})
        leading = ["node", *Cell._fields, objective.column, *_MAIN_COSTS]
        self._write("pruning", [*leading, *sorted(set().union(*rows).difference(leading))], rows)
        names = [{"cell": cell.name, "name": name} for cell in finished for name in self.left_alone(cell)]
        self._write(LEFT_ALONE, ["cell", "name"], names)

    def _write(self, table: str, columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
        if not rows:
            self._folder.table(table).unlink(missing_ok=True)
            return
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self._folder.table(table), text.getvalue(), durable=True)

    def _read(self, cell: Cell, name: str) -> list[Any]:
        path = self._home(cell) / name
        try:
            entries: list[Any] = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged; delete its folder to measure its cell again") from None
        return entries

    def _home(self, cell: Cell) -> Path:
        return self._home_at(cell, revision(self._experiment, cell))

    def _home_at(self, cell: Cell, revision: int) -> Path:
        keys = self._config.read_by(cell) | ({"revision": revision} if revision else {})
        digest = hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()
        return self._folder.path / "pruning" / f"{cell.name}-{digest[:8]}"
