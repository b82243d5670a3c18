"""What the studies' tables.py share: figures over seeds, Markdown tables and charts."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from studies.sweeps import StudyError, Sweep

MISSING = "–"
BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")
# Okabe and Ito's colours, as in a report.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]


def over_seeds(runs: pd.DataFrame, keys: list[str]) -> Iterator[pd.DataFrame]:
    """Yields each group of runs that agree in `keys`, and refuses one whose runs differ in more than the seed."""
    for values, group in runs.groupby(keys, sort=False, dropna=False):
        if group["seed"].duplicated().any():
            raise StudyError(f"the runs of {values} have a seed twice; group them by more keys than {keys}")
        versions = group.filter(regex=r"^(revisions|code)\.")
        if (versions.nunique() > 1).any():
            raise StudyError(
                f"the runs of {values} differ in a revision or in their code, and cannot be averaged. Delete the "
                f"older rows from runs.csv, and run them again. The rows are {', '.join(group['id'])}"
            )
        yield group


def estimate(values: Iterable[float]) -> tuple[float, float]:
    """Returns the mean and half its 95% Student-t interval, which is NaN for one seed.

    Both are NaN if a value is, since a mean without the seeds that diverged or missed a target would flatter.
    """
    samples = np.array(list(values), float)
    count = len(samples)
    if count == 1:
        return samples[0], math.nan
    return samples.mean(), stdtrit(count - 1, 0.975) * samples.std(ddof=1) / math.sqrt(count)


def number(values: Iterable[float], digits: int, unit: str = "") -> str:
    """Formats the mean over seeds, with its interval unless that rounds to 0."""
    mean, margin = estimate(values)
    if math.isnan(mean):
        return MISSING
    interval = f" ± {margin:,.{digits}f}" if round(margin, digits) > 0 else ""
    return f"{mean:,.{digits}f}{interval} {unit}".rstrip()


def percent(shares: pd.Series) -> str:
    return number(100 * shares, 1)


def size(sizes: pd.Series) -> str:
    """Formats bytes to three digits."""
    mean, _ = estimate(sizes)
    if math.isnan(mean) or mean < 1000:
        return number(sizes, 0, "B")
    power, place = divmod(int(math.log10(mean)), 3)
    return number(sizes / 1000**power, 2 - place, BYTE_UNITS[power])


def table(rows: Iterable[dict[str, Any]], sweep: Sweep) -> str:
    """Formats the rows, and says below them which runs they come from."""
    frame = pd.DataFrame(rows, dtype=object).fillna(MISSING)
    if frame.empty:
        return source(sweep)
    lines = [frame.columns, ["---"] * len(frame.columns), *frame.to_numpy()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n" + source(sweep)


def source(sweep: Sweep) -> str:
    """Says how many of the sweep's runs are stored, and with which commit and hardware they were made."""
    runs = sweep.read("runs")
    name = f"[{sweep.file.name}]({sweep.file.name})"
    if runs.empty:
        return f"No run of {name} is stored."
    machines = runs["hardware.gpu"].fillna(runs["hardware.cpu"]) if "hardware.cpu" in runs else pd.Series()
    versions = ", ".join(f"`{version}`" for version in runs["gossiplab"].unique())
    hardware = ", ".join(machines.dropna().unique())
    return f"From {len(runs)} of the {len(sweep.points)} runs of {name}, made with {versions} on {hardware}."


def line_chart(description: str, points: pd.DataFrame, *, log_x: bool = False) -> dict[str, Any]:
    """Returns a Vega-Lite chart. The three columns of `points` are the line's name, x and y, and give the titles."""
    name, x, y = points.columns
    x_scale = {"type": "log" if log_x else "linear", "nice": False}
    line = {"field": "name", "type": "nominal", "sort": None, "title": name}
    return {
        "description": description,
        "width": 480,
        "height": 280,
        "data": {"values": points.set_axis(["name", "x", "y"], axis=1).round(4).to_dict("records")},
        "mark": "line",
        "encoding": {
            "x": {
                "field": "x",
                "type": "quantitative",
                "title": x,
                "scale": x_scale,
                "axis": {"format": "~s"},
            },
            "y": {"field": "y", "type": "quantitative", "title": y, "scale": {"zero": False}},
            "color": line | {"scale": {"range": COLOURS}},
            "strokeDash": line,
        },
        "config": {"axis": {"grid": False}, "legend": {"symbolType": "stroke", "symbolSize": 400}},
    }
