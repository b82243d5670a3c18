"""Prints the tables of studies/sparq/README.md, in which the SPARQ-SGD paper's ratios stand beside ours.

    python benchmarks/sparq_ratios.py DIR [DIR ...] [--own 88% ...] [--averaged 90% ...]

DIR is the folder of a sparq-* sweep. For one with validation data it prints the search for γ instead.

The cost of a target is read on a straight line between the last evaluation below it and the next one. Runs
with one label and seed are one curve: a short run that is evaluated often adds points to the start of a long
one. A ratio is the geometric mean of the seeds' ratios, with the 95% Student-t interval of their logarithms.
`Each step` is the ratio that two methods would have if they needed the same number of steps.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from tables import estimate, mean_ratio, show

from gossiplab.report import numbers
from gossiplab.results import Results, load
from gossiplab.results.frames import read_target
from gossiplab_node.config.units import BitRate

# A baseline, a method, and how many times fewer bits or seconds the paper's method needs to reach 90%.
BITS = [
    ("D-PSGD", "SPARQ", "1000"),
    ("CHOCO sign", "SPARQ", "100"),
    ("CHOCO top-k", "SPARQ", "40 or 50"),
    ("CHOCO top-k", "Sign top-k", "5"),
    ("CHOCO top-k", "Sign top-k, H = 5", "20"),
    ("Sign top-k, H = 5", "SPARQ", "2"),
]
TIME = [("D-PSGD", "SPARQ", "700"), ("CHOCO top-k", "SPARQ", "60")]
CIFAR_BITS = [("D-PSGD", "SPARQ", "3000"), ("CHOCO sign", "SPARQ", "40"), ("CHOCO top-k", "SPARQ", "40")]

BYTES = {"Payload": "payload_bytes", "Sent": "bytes_sent"}
TIMES = {"Transfer": "transfer", "Compute": "compute", "Clock": "seconds"}
COSTS = ["step", *BYTES.values(), *TIMES.values()]
Claims = Sequence[tuple[str, str, str]]


def read_curves(results: Results) -> pd.DataFrame:
    """A row for each label, seed and evaluation. Bytes are the network's, and times a node's mean."""
    metrics = results.metrics.eval("compute = compute_seconds + encode_seconds")
    curves = metrics.groupby(["folder", "label", "seed", "step"], sort=False).agg(
        **{key: (key, "sum") for key in ("payload_bytes", "bytes_sent", "rounds", "silent_rounds")},
        **{key: (key, "mean") for key in ("seconds", "compute")},
        own=("accuracy", "mean"),
    )
    curves["averaged"] = results.average.set_index(curves.index.names)["accuracy"]
    curves = curves.reset_index()
    # What one of the ring's links needs for its share of the bytes, as in the paper's figure 2a.
    capacities = {
        str(run.path): 2 * run.settings["nodes"] * TypeAdapter(BitRate).validate_python(rate, context={})
        for run in results.finished
        if (rate := run.settings.get("link.rate"))
    }
    curves["transfer"] = 8 * curves["bytes_sent"] / curves["folder"].map(capacities)
    return curves.drop_duplicates(["label", "seed", "step"])


def cost_of(curve: pd.DataFrame, measure: str, target: float) -> "pd.Series[float]":
    """Until the accuracy reaches `target` and stays. `gap` is the steps between the two evaluations."""
    curve = curve.sort_values("step")
    below = np.flatnonzero(curve[measure] < target)
    if not len(below):  # there is nothing to read between, and the cost is only an upper bound
        return curve[COSTS].iloc[0].combine_first(pd.Series({"gap": np.inf}))
    pair = curve.iloc[below[-1] : below[-1] + 2]
    if len(pair) < 2:
        return pd.Series(np.nan, [*COSTS, "gap"])
    costs = {key: np.interp(target, pair[measure], pair[key]) for key in COSTS}
    return pd.Series(costs | {"gap": np.ptp(pair["step"])})


def cost_row(costs: pd.DataFrame) -> dict[str, str]:
    if (reached := costs["step"].count()) < len(costs):
        return {"Steps": f"{reached} of {len(costs)} seeds" if reached else "not reached"}
    cells = {"Steps": numbers.count(*estimate(costs["step"]))}
    cells |= {name: numbers.size(*estimate(costs[key])) for name, key in BYTES.items()}
    if costs["transfer"].notna().all():
        cells |= {name: numbers.duration(*estimate(costs[key])) for name, key in TIMES.items()}
    if np.isinf(gap := costs["gap"].max()):
        return {name: f"≤ {cell}" for name, cell in cells.items()}
    return cells | {"Resolution": numbers.count(gap)}


def ratio(baseline: pd.DataFrame, method: pd.DataFrame, cost: str) -> str:
    ratios = baseline[cost] / method[cost]
    if ratios.notna().all() and np.isinf([*baseline["gap"], *method["gap"]]).any():
        return "too early to tell"
    return mean_ratio(ratios)


def show_ratios(title: str, claims: Claims, costs: dict[str, dict[str, pd.DataFrame]], cost: str) -> None:
    rows = [
        {"Baseline": baseline, "Method": method, "Paper": paper}
        | {target: ratio(of[baseline], of[method], cost) for target, of in costs.items()}
        for baseline, method, paper in claims
        if all({baseline, method} <= of.keys() for of in costs.values())
    ]
    show(title, rows)


def show_ends(ends: pd.DataFrame) -> None:
    rows = [
        {"Method": str(label), "Steps": f"{seeds['step'].max():,}"}
        | {f"{key.title()} (%)": numbers.percent(*estimate(seeds[key])) for key in ("own", "averaged")}
        | {name: numbers.size(*estimate(seeds[key])) for name, key in BYTES.items()}
        | {"Silent": f"{seeds['silent_rounds'].sum() / max(1, seeds['rounds'].sum()):.0%}"}
        for label, seeds in ends.groupby("label", sort=False)
    ]
    show("At the last step", rows)


def show_tuning(results: Results) -> None:
    rows = []
    for label, runs in results.runs.groupby("label", sort=False):
        scores = runs.set_index("algorithm.consensus_step")["val_accuracy"].sort_index()
        cells = [
            f"{gamma:g}: {'failed' if np.isnan(score) else numbers.percent(score)}"
            for gamma, score in scores.items()
        ]
        rows.append(
            {"Method": str(label), "Best γ": f"{scores.idxmax():g}", "γ: accuracy (%)": ", ".join(cells)}
        )
    show("The nodes' own models on validation data", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", metavar="DIR")
    parser.add_argument("--own", nargs="*", default=["88%", "90%"])
    parser.add_argument("--averaged", nargs="*", default=["89.5%", "90%"])
    arguments = parser.parse_args()
    results = load(*arguments.folders)
    if "val_accuracy" in results.runs:
        show_tuning(results)
        return
    if unfinished := len(results) - len(results.finished):
        parser.error(f"{unfinished} runs have not finished, and a mean without them would flatter")

    curves = read_curves(results)
    show_ends(ends := curves[curves["step"] == curves.groupby("label")["step"].transform("max")])
    costs = {
        f"{measure.title()} {target}": {
            str(label): runs.groupby("seed")[[*COSTS, measure]].apply(cost_of, measure, read_target(target))
            for label, runs in curves.groupby("label", sort=False)
        }
        for measure in ("own", "averaged")
        for target in getattr(arguments, measure)
    }
    for target, of in costs.items():
        show(f"Cost of {target}", ({"Method": label} | cost_row(seeds) for label, seeds in of.items()))
    per_step = ends[COSTS].div(ends["step"], axis=0).assign(gap=0).set_index([ends["label"], ends["seed"]])
    costs = {"Each step": {label: per_step.loc[label] for label in ends["label"]}} | costs
    bits = CIFAR_BITS if results.finished[0].settings["data.name"] == "cifar10" else BITS
    show_ratios("Ratios of payload", bits, costs, "payload_bytes")
    show_ratios("Ratios of all bytes sent, and so of transfer time", bits, costs, "bytes_sent")
    if curves["transfer"].notna().all():
        show_ratios("Ratios of time on the virtual clock", TIME, costs, "seconds")


if __name__ == "__main__":
    main()
