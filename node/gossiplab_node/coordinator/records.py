"""Writes a run's tables and final figures. Only worker 0 does."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.files import write_atomically
from gossiplab_node.topology import Graph
from gossiplab_node.transport.node_pb2 import NodeReport

Row = Mapping[str, float]

GROWING = ("metrics", "average")
"""The tables that grow during a run."""
_AVERAGED = ("loss", "val_", "test_", "algorithm_")
_COUNTS = ("bytes_sent", "bytes_received", "payload_bytes", "rounds", "silent_rounds")


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


class Records:
    def __init__(self, folder: RunFolder, objective: Objective) -> None:
        self._folder = folder
        # The other columns follow in alphabetical order.
        self._leading = ["step", "node", "loss", objective.column, "bytes_sent", "seconds"]

    def append(self, table: str, rows: Sequence[Row]) -> None:
        columns = [key for key in self._leading if key in rows[0]] + sorted(rows[0].keys() - self._leading)
        with self._folder.table(table).open("a+", encoding="utf-8", newline="") as file:
            file.seek(0)
            # A run keeps its columns, whichever version resumes it.
            begun = next(csv.reader([file.readline()]))
            columns = begun or columns
            lines = [[int(row[key]) if key in _COUNTS else row[key] for key in columns] for row in rows]
            file.write(to_csv(lines if begun else [columns, *lines]))

    def secure(self) -> None:
        """Puts the growing tables on the disk."""
        for table in GROWING:
            if self._folder.table(table).exists():
                with self._folder.table(table).open("ab") as file:
                    os.fsync(file.fileno())

    def write_classes(self, counts: np.ndarray, names: Sequence[str] = ()) -> None:
        """Writes how many samples of each class each node holds. A class with no name goes by its number."""
        rows = [
            (node, label, int(count), names[label] if names else label)
            for (node, label), count in np.ndenumerate(counts)
        ]
        header = ("node", "class", "samples", "name")
        write_atomically(self._folder.table("classes"), to_csv([header, *rows]), durable=True)

    def write_links(self, reports: Sequence[NodeReport]) -> None:
        rows = [
            (report.node, receiver, sent, reports[receiver].received.get(report.node, 0))
            for report in reports
            for receiver, sent in sorted(report.sent.items())
        ]
        header = ("sender", "receiver", "bytes_sent", "bytes_received")
        write_atomically(self._folder.table("links"), to_csv([header, *rows]), durable=True)


def disagreement(reports: Sequence[NodeReport], graph: Graph) -> dict[int, float]:
    """For each node, the root mean square difference between a weight of its own and of a node that it hears."""
    sketches = np.stack([np.frombuffer(report.sketch, np.float32) for report in reports])
    sources = {node: list(graph.neighbourhood(node).sources) for node in range(graph.nodes)}
    return {
        node: float(np.sqrt(np.mean((sketches[heard] - sketches[node]) ** 2))) if heard else 0.0
        for node, heard in sources.items()
    }


def final_figures(rows: Sequence[Row], average: Row, objective: Objective) -> dict[str, Any]:
    """What summary.json says of the last evaluation."""
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    name, rounds = objective.column, column["rounds"].sum()
    means = {key: float(column[key].mean()) for key in sorted(column) if key.startswith(_AVERAGED)}
    return {
        f"{name}_mean": float(column[name].mean()),
        f"{name}_spread": float(1.96 * column[name].std() / np.sqrt(len(rows))),
        f"{name}_min": float(column[name].min()),
        f"{name}_max": float(column[name].max()),
        f"{name}_of_average": average.get(name),
        **{key: mean if np.isfinite(mean) else None for key, mean in means.items()},
        **{key: int(column[key].sum()) for key in ("bytes_sent", "bytes_received", "payload_bytes")},
        "silent_share": float(column["silent_rounds"].sum() / rounds) if rounds else 0.0,
    }
