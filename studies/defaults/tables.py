"""The tables of the study of the defaults."""

from pathlib import Path

import pandas as pd
from studies.formats import MISSING, number, over_seeds, percent, table
from studies.sweeps import Sweep

STEPS = Sweep(Path(__file__).with_name("consensus-step.yaml"))
SILENCE = Sweep(Path(__file__).with_name("silence.yaml"))
STEP = "algorithm.consensus_step"


def with_step(run: pd.Series) -> str:
    if run["status"] == "diverged":
        return "diverged"
    return f"{100 * run['accuracy_mean']:.1f} ({run['consensus_step']:.3g})"


def compare_steps(runs: pd.DataFrame) -> dict[str, str]:
    """Returns the cells of one problem, as far as its runs are stored."""
    local = runs[runs["algorithm"] == "local"]
    auto = runs[runs[STEP] == "auto"]
    grid = runs.drop([*local.index, *auto.index]).sort_values(STEP)
    cells = {"`local`": percent(local["accuracy_mean"]) if len(local) else MISSING}
    if len(auto):
        cells["`auto` (γ)"] = with_step(auto.iloc[0])
    if len(auto) and grid["val_accuracy"].notna().any():
        best = grid.loc[grid["val_accuracy"].idxmax()]
        has_smaller = best[STEP] > grid[STEP].min()
        has_larger = best[STEP] < grid[STEP].max() or best[STEP] == 1
        cells["Grid (γ)"] = with_step(best) + ("" if has_smaller and has_larger else ", at its edge")
        cells["Gap"] = f"{100 * (auto.iloc[0]['accuracy_mean'] - best['accuracy_mean']):+z.1f}"
    return cells


def consensus_step() -> str:
    rows = []
    for (label, model, topology, steps), runs in STEPS.read("runs").groupby(
        ["label", "model", "topology", "train.steps"], sort=False
    ):
        graph = f"{topology} {runs['nodes'].iloc[0]}"
        rows.append(
            {"Method": label, "Model": model, "Graph": graph, "Steps": f"{steps:,}"} | compare_steps(runs)
        )
    return table(rows, STEPS)


def silence() -> str:
    rows = [
        {
            "`silent`": f"{runs['algorithm.trigger.silent'].iloc[0]:g}",
            "Seeds": len(runs),
            "Share reached": number(runs["silent_share"], 3),
            "Validation (%)": percent(runs["val_accuracy"]),
            "Own (%)": percent(runs["accuracy_mean"]),
        }
        for runs in over_seeds(SILENCE.read("runs"), ["algorithm.trigger.silent"])
    ]
    return table(rows, SILENCE)
