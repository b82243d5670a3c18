"""The runs one by one: those that did not finish, what sets the groups apart, and each run's figures."""

import numpy as np
import pandas as pd

from gossiplab.report import numbers
from gossiplab.report.comparison import Comparison
from gossiplab.report.page import Section
from gossiplab.report.tables import Table
from gossiplab.results.folders import Run
from gossiplab.results.groups import Group, seed_of, short

_LONGEST_ERROR = 400


def _identity(group: Group, run: Run) -> dict[str, str]:
    return {"Folder": run.path.resolve().name, "Group": group.name, "Seed": _text(seed_of(run))}


def _text(value: object) -> str:
    return numbers.MISSING if value is None else short(value)


def _cause(run: Run) -> str:
    """The first line of the run's error, without the lines of the log that follow it."""
    return str(run.summary.get("error") or "").partition("\n")[0][:_LONGEST_ERROR]


def unfinished(comparison: Comparison) -> Section | None:
    rows = [
        _identity(group, run) | {"Status": run.status, "Cause": _cause(run)}
        for group in comparison.results.groups
        for run in group.runs
        if not run.is_finished
    ]
    table = Table("unfinished", pd.DataFrame(rows), notes=["These are in no mean or figure."], text_columns=5)
    return Section("Not finished", [table]) if rows else None


def section(comparison: Comparison) -> Section:
    results, tables = comparison.results, []
    if len(results.groups) > 1:
        keys = [key for key in results.keys if key != "label"]
        rows = [
            {"Group": group.name} | {key: _text(group.settings.get(key)) for key in keys}
            for group in results.groups
        ]
        title = "Settings that differ"
        tables.append(Table("differences", pd.DataFrame(rows), text_columns=len(keys) + 1, title=title))
    started = [group.settings for group in results.groups if "algorithm.name" in group.settings]
    shared = [
        {"Key": key, "Value": _text(value)}
        for key, value in (started[0].items() if started else ())
        if all(key in settings and settings[key] == value for settings in started)
    ]
    if shared:
        title = "Settings in common" if len(results) > 1 else "Settings"
        tables.append(Table("settings", pd.DataFrame(shared), text_columns=2, title=title))
    finished = [_row(group, run) for group in comparison.groups for run in group.finished]
    if finished:
        tables.append(Table("runs", pd.DataFrame(finished), results.runs, text_columns=5, title="Each run"))
    return Section("Runs and settings", tables)


def _row(group: Group, run: Run) -> dict[str, str]:
    summary, objective, hardware = run.summary, run.objective, run.summary.get("hardware", {})
    own, average = np.array([summary[f"{objective.column}_{key}"] for key in ("mean", "of_average")], float)
    return _identity(group, run) | {
        "Runtime": f"{summary['runtime']}, workers: {summary['workers']}",
        "Hardware": _text(hardware.get("gpu") or hardware.get("cpu")),
        f"Nodes' own ({objective.unit})": numbers.score(objective, own),
        f"Averaged ({objective.unit})": numbers.score(objective, average),
        "Sent": numbers.size(summary["bytes_sent"]),
        "Payload": numbers.size(summary["payload_bytes"]),
        "Silent (%)": numbers.percent(summary["silent_share"]),
        "Training time": numbers.duration(summary["train_seconds"]),
        "Clock": summary["clock"],
    }
