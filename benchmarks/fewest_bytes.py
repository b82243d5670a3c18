"""Prints the tables of studies/lean-gossip/README.md: what a target costs each method, beside lean_gossip.

    python benchmarks/fewest_bytes.py DIR [DIR ...] [--targets 88% ...] [--validation]

A target costs the bytes sent up to the evaluation from which the nodes' own models hold it to the end, as in a
report. A target is also taken from each method: the accuracy at which it ends, seed by seed.
"""

import argparse

import pandas as pd
from tables import estimate, mean_ratio, show

from gossiplab.report import numbers
from gossiplab.report.comparison import problem
from gossiplab.results import Results, load
from gossiplab.results.curves import Curve, crossings
from gossiplab.results.frames import read_target
from gossiplab.results.groups import Group, gather, seed_of

Seeds = dict[int | None, Curve]


def read_curves(group: Group, column: str) -> Seeds:
    curves = {}
    for run in group.finished:
        steps = run.read("metrics").groupby("step", as_index=False)
        curve = steps.agg(
            accuracy=(column, "mean"), bytes_sent=("bytes_sent", "sum"), seconds=("seconds", "mean")
        )
        curves[seed_of(run)] = {key: values.to_numpy() for key, values in curve.items()}
    return curves


def last(curves: Seeds, key: str) -> "pd.Series[float]":
    return pd.Series({seed: curve[key][-1] for seed, curve in curves.items()}, dtype=float)


def cost(curves: Seeds, targets: "float | pd.Series[float]") -> "pd.Series[float]":
    targets = pd.Series(targets, list(curves))
    return pd.Series({seed: crossings(curves[seed], targets[seed])["bytes"] for seed in curves}, dtype=float)


def size(costs: "pd.Series[float]") -> str:
    if costs.notna().all():
        return numbers.size(*estimate(costs))
    return f"{costs.count()} of {len(costs)} seeds" if costs.count() else "never"


def compare(groups: list[Group], targets: list[str], column: str) -> None:
    curves = {group: read_curves(group, column) for group in groups}
    lean = next((curves[g] for g in groups if g.settings["algorithm.name"] == "lean_gossip"), {})
    rows = []
    for group, own in curves.items():
        ends = last(own, "accuracy")
        row = {"Method": group.name, "Own (%)": numbers.percent(*estimate(ends))}
        row["Sent"] = size(last(own, "bytes_sent"))
        goals = {target: read_target(target) for target in targets} or {"its end": ends}
        for name, goal in () if group.is_local else goals.items():
            row[f"To {name}"] = size(cost(own, goal))
            if lean and own is not lean:
                if not targets:
                    row["lean_gossip to there"] = size(cost(lean, goal))
                row[f"Ratio at {name}"] = mean_ratio(cost(own, goal) / cost(lean, goal))
        rows.append(row)
    keys = ("data.name", "data.partition.name", "model.name", "nodes")
    show(", ".join(str(groups[0].settings[key]) for key in keys), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", metavar="DIR")
    parser.add_argument("--targets", nargs="*", default=[], help="in place of each method's end")
    parser.add_argument("--validation", action="store_true", help="in place of the test set")
    arguments = parser.parse_args()
    results: Results = load(*arguments.folders)
    if unfinished := len(results) - len(results.finished):
        print(f"{unfinished} runs have not finished, and their methods are left out.\n")
    whole = [group for group in results.groups if group.finished == group.runs]
    for groups in gather(whole, problem).values():
        compare(groups, arguments.targets, "val_accuracy" if arguments.validation else "accuracy")


if __name__ == "__main__":
    main()
