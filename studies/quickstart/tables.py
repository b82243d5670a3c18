"""The table and the figure of the quickstart study, and its line in the README."""

from pathlib import Path

import pandas as pd
from studies.formats import line_chart, over_seeds, percent, size, source, table
from studies.sweeps import Sweep

SWEEP = Sweep(Path(__file__).with_name("algorithms.yaml"))
TARGET = 0.95


def bytes_to_target(curve: pd.DataFrame) -> float:
    """Returns the bytes at the evaluation from which the accuracy stays at the target, or NaN if there is none."""
    lowest_from_here = curve["accuracy"][::-1].cummin()
    return curve["bytes_sent"][lowest_from_here >= TARGET].min()


def ends() -> str:
    curves = SWEEP.read("curves")
    rows = [
        {
            "Method": runs["label"].iloc[0],
            "Seeds": len(runs),
            "Own (%)": percent(runs["accuracy_mean"]),
            "Averaged model (%)": percent(runs["accuracy_of_average"]),
            "Sent": size(runs["bytes_sent"]),
            f"To {TARGET:.0%}": size(
                runs["id"].map(lambda run: bytes_to_target(curves[curves["id"] == run]))
            ),
        }
        for runs in over_seeds(SWEEP.read("runs"), ["label"])
    ]
    return table(rows, SWEEP)


def accuracy_by_bytes() -> dict | str:
    curves = SWEEP.read("curves")
    if curves.empty:
        return source(SWEEP)
    curves = curves[curves["bytes_sent"] > 0]
    means = curves.groupby(["label", "step"], sort=False, as_index=False)[["bytes_sent", "accuracy"]].mean()
    points = pd.DataFrame(
        {"Method": means["label"], "Bytes sent": means["bytes_sent"], "Own (%)": 100 * means["accuracy"]}
    )
    return line_chart("The accuracy of the nodes' own models against bytes sent", points, log_x=True)


def headline() -> str:
    methods = {runs["label"].iloc[0]: runs for runs in over_seeds(SWEEP.read("runs"), ["label"])}
    if not methods.keys() >= {"lean_gossip", "SPARQ", "D-PSGD", "Local"}:
        return "The [quickstart study](studies/quickstart/README.md) lacks some of its runs."
    own = {label: f"{runs['accuracy_mean'].mean(skipna=False):.1%}" for label, runs in methods.items()}
    sent = {label: size(pd.Series([runs["bytes_sent"].mean()])) for label, runs in methods.items()}
    return (
        f"On [the problem of `make up`](studies/quickstart/README.md), the nodes' own models reach {own['lean_gossip']}"
        f" on {sent['lean_gossip']} with lean_gossip,\n{own['SPARQ']} on {sent['SPARQ']} with SPARQ-SGD, and "
        f"{own['D-PSGD']} on {sent['D-PSGD']} with dense D-PSGD. Alone they reach {own['Local']}."
    )
