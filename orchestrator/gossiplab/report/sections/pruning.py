"""A pruning study: first which cell to use, then the thesis's figures of every cell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from gossiplab.report import numbers
from gossiplab.report.bars import bar_chart, frontier_chart
from gossiplab.report.comparison import Comparison
from gossiplab.report.page import Figure, Section, View
from gossiplab.report.tables import Table
from gossiplab.results.cells import best_cell, by_cell, frontier, limits_of
from gossiplab.results.groups import Group
from gossiplab.results.seeds import mean_and_margin
from gossiplab_node.config.algorithm import ENCODINGS
from gossiplab_node.config.pruning import BASELINE, BudgetConfig, Cell
from gossiplab_node.contract.cells import LEFT_ALONE
from gossiplab_node.contract.objective import Objective
from gossiplab_node.errors import InputError

# For each cost's column of pruning.csv: its name, the title of its axis, and the factor to that axis's unit.
_COSTS = {
    "latency_ms": ("latency", "Latency of one sample (ms)", 1),
    "batch_latency_ms": ("batch latency", "Latency of a batch of 64 (ms)", 1),
    "memory_bytes": ("memory", "Peak memory for one sample (MB)", 1e-6),
    "file_bytes": ("file size", "Lossless file (MB)", 1e-6),
}


def _columns(objective: Objective) -> dict[str, tuple[str, Callable[[float, float], str]]]:
    """For each column of pruning.csv that tables show: its heading, and what writes its mean and margin."""
    score, milliseconds = partial(numbers.score, objective), partial(numbers.with_margin, unit="ms")
    return {
        "sparsity": ("Weights gone (%)", lambda mean, _: f"{100 * mean:.1f}"),
        objective.validation_column: (f"Validation ({objective.unit})", score),
        objective.column: (f"Test ({objective.unit})", score),
        "latency_ms": ("Latency", milliseconds),
        "batch_latency_ms": ("Batch of 64", milliseconds),
        "batch_speedup": ("Batch speed-up", lambda mean, _: f"{mean:.2f}×"),
        "memory_bytes": ("Memory", lambda mean, _: numbers.size(mean)),
        "file_bytes": ("File", lambda mean, _: numbers.size(mean)),
        "int8_file_bytes": ("File as int8", lambda mean, _: numbers.size(mean)),
        f"int8_{objective.column}": (f"Test as int8 ({objective.unit})", score),
        "nonzero": ("Non-zeros", lambda mean, _: numbers.count(mean)),
        "macs": ("MACs", lambda mean, _: numbers.count(mean)),
        "exchange_bytes_auto": ("Exchange", lambda mean, _: numbers.size(mean)),
    }


@dataclass
class Study:
    """A group's cells. Both frames have a row for each, under its name."""

    group: Group
    objective: Objective
    means: pd.DataFrame
    margins: pd.DataFrame
    seeds: int

    @classmethod
    def of(cls, group: Group) -> Self | None:
        runs = []
        for run in group.finished:
            rows = run.read("pruning")
            if rows is None:
                continue
            missing = {"node", run.objective.column, "sparsity", *Cell._fields, *_COSTS}.difference(rows)
            if missing:
                raise InputError(f"{run.path / 'pruning.csv'} is damaged: it has no column {min(missing)}")
            runs.append(by_cell(rows).groupby(level=0, sort=False))
        if not runs:
            return None
        means = runs[0].mean()
        margins = 1.96 * runs[0].std(ddof=0).div(np.sqrt(runs[0].size()), axis=0)
        if len(runs) > 1:
            both = mean_and_margin([run.mean().reindex_like(means) for run in runs])
            means, margins = (pd.DataFrame(each, means.index, means.columns) for each in both)
        return cls(group, group.finished[0].objective, means, margins, len(runs))

    @property
    def interval(self) -> str:
        return f"95% interval over {self.seeds} seeds" if self.seeds > 1 else "95% spread over nodes"

    def row(self, name: str, columns: int | None = None) -> dict[str, str]:
        """The cell as a table shows it, with all columns or only the first so many."""
        means, margins = self.means.loc[name].to_dict(), self.margins.loc[name].to_dict()
        shown = list(_columns(self.objective).items())[:columns]
        figures = {title: form(means[key], margins[key]) for key, (title, form) in shown if key in means}
        return {"Cell": name} | figures

    def percent_gone(self, name: str) -> float:
        """What the cell really lost of all weights, to as many places as the percentage that it asked for."""
        places = len(f"{Cell.named(name).percent:f}".rstrip("0").partition(".")[2])
        return round(100 * float(self.means.sparsity[name]), places)

    def left_alone(self) -> dict[str, list[str]]:
        """For each cell, what its strategy did not act on. That is the same for all seeds."""
        for run in self.group.finished:
            rows = run.read(LEFT_ALONE, dtype=str, keep_default_na=False)
            if rows is not None:
                return {str(cell): list(own["name"]) for cell, own in rows.groupby("cell", sort=False)}
        return {}

    def budgets(self) -> Iterator[tuple[str, dict[str, float]]]:
        """Gives the name and limits of the experiment's own budget, and then of some in terms of the baseline."""
        given = self.group.finished[0].config.get("pruning", {}).get("budget", {})
        limits = limits_of(BudgetConfig.model_validate(given))
        if limits:
            yield ", ".join(f"{key.replace('_', ' ')} ≤ {limit}" for key, limit in given.items()), limits
        yield "any", {}
        for cost in "batch_latency_ms", "memory_bytes", "file_bytes":
            for share, word in (0.5, "half"), (0.25, "a quarter of"):
                yield f"{word} the {_COSTS[cost][0]}", {cost: share * self.means[cost][BASELINE.name]}


def _studies(comparison: Comparison) -> list[Study]:
    return list(filter(None, map(Study.of, comparison.groups)))


def choice(comparison: Comparison) -> Section | None:
    objective, studies = comparison.objective, _studies(comparison)
    if not studies:
        return None
    title = "Pruning: the best cell within a budget"
    studies = [study for study in studies if objective.validation_column in study.means]
    if not studies:
        note = "Cells are chosen on validation data. Hold some out with data.validation."
        return Section(title, notes=[note])
    rows = []
    for study in studies:
        picks = {budget: best_cell(study.means, objective, limits) for budget, limits in study.budgets()}
        for budget, name in {"the baseline": BASELINE.name, **picks}.items():
            figures = study.row(name, columns=8) if name else {"Cell": "no cell fits"}
            rows.append({"Group": study.group.name, "Budget": budget} | figures)
    notes = [f"Validation {objective.name} alone chooses. Figures are means over nodes.", _intervals(studies)]
    table = Table("pruning-choice", pd.DataFrame(rows), notes=notes, text_columns=3)
    views = [View(study.group.name, [_frontier(study, cost) for cost in _COSTS]) for study in studies]
    return Section(title, [table], views, ["The line joins the cells that no cheaper cell matches."])


def cells(comparison: Comparison) -> Section | None:
    studies = _studies(comparison)
    if not studies:
        return None
    every = [(study, name) for study in studies for name in study.means.index]
    text = [{"Group": study.group.name} | study.row(name) for study, name in every]
    figures = pd.concat(
        {study.group.name: study.means.join(study.margins.add_suffix("_margin")) for study in studies},
        names=["group", "cell"],
    )
    notes = [_intervals(studies), "An exchange is what a node sends in one round, in the encoding auto."]
    table = Table("pruning-cells", pd.DataFrame(text), figures.reset_index(), notes, 2, "Each cell")
    views = [view for study in studies for view in _views(study)]
    shares = [
        "A cell's name has the percentage that was asked for. Axes and headings show what really went, as a "
        "share of all the model's weight matrices."
    ]
    return Section("Pruning: every cell", [_file_sizes(studies), table, *_left_alone(studies)], views, shares)


def _left_alone(studies: list[Study]) -> list[Table]:
    """Cells that left the same things alone share a row."""
    cells: dict[tuple[str, str], list[str]] = {}
    for study in studies:
        for cell, names in study.left_alone().items():
            cells.setdefault((study.group.name, ", ".join(names)), []).append(cell)
    rows = [
        {"Group": group, "Cells": ", ".join(alike), "Left alone": names}
        for (group, names), alike in cells.items()
    ]
    table = Table(LEFT_ALONE, pd.DataFrame(rows), text_columns=3, title="What was left alone")
    return [table] if rows else []


def _intervals(studies: list[Study]) -> str:
    return f"± is the {' or the '.join(dict.fromkeys(study.interval for study in studies))}."


def _file_sizes(studies: list[Study]) -> Table:
    """Recovery changes no size to speak of, so each cell is shown under the first that it has."""
    rows: dict[tuple[str, str, str], dict[float, str]] = {}
    for study in studies:
        for column, form in ("file_bytes", "lossless"), ("int8_file_bytes", "int8"):
            sizes = study.means.get(column, pd.Series())
            for name, size in sizes.items():
                cell = Cell.named(str(name))
                if cell.percent:
                    unpruned = {-1.0: study.means.dense_bytes[BASELINE.name], 0.0: sizes[BASELINE.name]}
                    first = {key: numbers.size(value) for key, value in unpruned.items()}
                    row = rows.setdefault((study.group.name, cell.strategy, form), first)
                    row.setdefault(study.percent_gone(cell.name), numbers.size(size))
    percents = sorted({percent for row in rows.values() for percent in row})
    titles = {percent: f"{percent:g}%" for percent in percents} | {-1.0: "Dense tensors", 0.0: "Unpruned"}
    text = [
        {"Group": group, "Strategy": strategy, "File": form}
        | {titles[percent]: row.get(percent, numbers.MISSING) for percent in percents}
        for (group, strategy, form), row in rows.items()
    ]
    return Table("pruning-files", pd.DataFrame(text), text_columns=3)


def _frontier(study: Study, cost: str) -> Figure:
    (name, title, scale), objective = _COSTS[cost], study.objective
    best = frontier(study.means, objective, cost)
    points = [
        Cell.named(cell)._asdict()
        | {"percent": study.percent_gone(cell), "cell": cell, "best": cell in best}
        | {"x": scale * study.means[cost][cell], "y": objective.scale * value}
        for cell, value in zip(study.means.index, study.means[objective.validation_column], strict=True)
    ]
    heading = f"{objective.name.capitalize()} against {name}"
    spec = frontier_chart(heading, study.group.name, points, title, f"Validation {objective.label}")
    return Figure(f"pruning-frontier-{name.replace(' ', '-')}", spec)


def _views(study: Study) -> Iterator[View]:
    """Gives a view for each recovery, with the bar charts of its cells."""
    named, objective = {name: Cell.named(name) for name in study.means.index}, study.objective
    charts = [
        (objective.column, objective.name.capitalize(), objective.column, f"Test {objective.label}"),
        ("latency", "Inference time", "latency_ms", _COSTS["latency_ms"][1]),
        ("batch-latency", "Inference time in batches", "batch_latency_ms", _COSTS["batch_latency_ms"][1]),
    ]

    def bar(name: str, column: str, scale: float, series: str) -> dict[str, object]:
        figures = {"y": scale * study.means[column][name], "margin": scale * study.margins[column][name]}
        return {"x": f"{study.percent_gone(name):g}%", "series": series} | figures

    for recovery in dict.fromkeys(cell.recovery for cell in named.values()):
        # Cells of one strategy that lost the same share have one place on the axis, which the first takes.
        places: dict[tuple[str, float], str] = {}
        for name, cell in named.items():
            if cell.recovery == recovery:
                places.setdefault((cell.strategy, study.percent_gone(name)), name)
        own = {name: named[name] for name in places.values()}
        subtitle, figures = f"{study.group.name}, recovery: {recovery}; {study.interval}", []
        for file, title, column, axis in charts:
            scale = objective.scale if column == objective.column else 1
            bars = [bar(name, column, scale, cell.strategy) for name, cell in own.items()]
            level = scale * study.means[column][BASELINE.name]
            figures.append(Figure(f"pruning-{file}", bar_chart(title, subtitle, bars, axis, level)))
        for strategy in dict.fromkeys(cell.strategy for cell in own.values() if cell.percent):
            bars = [
                bar(name, f"exchange_bytes_{encoding}", 1e-6, encoding)
                for name, cell in own.items()
                for encoding in ENCODINGS
                if cell.strategy == "none"
                or (cell.strategy == strategy and ("none", study.percent_gone(name)) not in places)
            ]
            spec = bar_chart(f"Bandwidth of {strategy}", subtitle, bars, "Sent by a node in a round (MB)")
            figures.append(Figure(f"pruning-bandwidth-{strategy}", spec))
        yield View(f"{study.group.name}, recovery: {recovery}", figures)
