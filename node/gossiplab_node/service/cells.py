"""The book of a pruning study's cells, from which pruning.csv is written. It needs no torch.

Each cell has a folder under pruning/, named after the cell and the keys that it reads. It is finished once that
holds its rows, which are written last. Nothing is deleted, so a cell that is asked for again is found again.
"""

import csv
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder

Row = Mapping[str, float]

# The other columns follow in alphabetical order.
_LEADING = ("node", *Cell._fields, "accuracy", "latency_ms", "batch_latency_ms", "nonzero", "file_bytes")
_COUNTS = ("node", "nonzero", "parameters", "macs")


class CellBook:
    def __init__(self, folder: RunFolder, experiment: Experiment) -> None:
        self._folder, self._nodes = folder, experiment.nodes
        self._config = experiment.pruning or PruningConfig()
        self.cells = self._config.all_cells() if experiment.pruning else []

    def model(self, cell: Cell, node: int) -> Path:
        return self._home(cell) / f"node-{node}.compact"

    def saved_nodes(self, cell: Cell) -> range:
        return self._config.finetune.saved_nodes(self._nodes) if cell.recovery == "finetune" else range(0)

    def is_finished(self, cell: Cell) -> bool:
        files = [self._home(cell) / "rows.json", *(self.model(cell, node) for node in self.saved_nodes(cell))]
        return all(file.exists() for file in files)

    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if not self.is_finished(cell)]

    def record(self, cell: Cell, rows: Sequence[Row]) -> None:
        whole = [
            {key: int(row[key]) if key in _COUNTS or "bytes" in key else row[key] for key in sorted(row)}
            for row in rows
        ]
        write_atomically(self._home(cell) / "rows.json", json.dumps(whole), durable=True)
        self.write_table()

    def rows(self, cell: Cell) -> list[Row]:
        path = self._home(cell) / "rows.json"
        try:
            rows: list[Row] = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged; delete it, and its cell is measured again") from None
        return rows

    def write_table(self) -> None:
        """pruning.csv holds the finished cells of those that the experiment asks for now."""
        rows = [
            {**row, **cell._asdict(), "percent": f"{cell.percent:.12g}"}
            for cell in filter(self.is_finished, self.cells)
            for row in self.rows(cell)
        ]
        if not rows:
            self._folder.table("pruning").unlink(missing_ok=True)
            return
        text = io.StringIO()
        columns = [*_LEADING, *sorted(set().union(*rows).difference(_LEADING))]
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self._folder.table("pruning"), text.getvalue(), durable=True)

    def _home(self, cell: Cell) -> Path:
        keys = json.dumps(self._config.read_by(cell), sort_keys=True)
        return self._folder.path / "pruning" / f"{cell.name}-{hashlib.sha256(keys.encode()).hexdigest()[:8]}"
