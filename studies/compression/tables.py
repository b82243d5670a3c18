"""The tables of the compression study."""

from pathlib import Path

import pandas as pd
from studies.formats import MISSING, number, over_seeds, percent, size, table
from studies.sweeps import Sweep

COMPRESSORS = Sweep(Path(__file__).with_name("compressors.yaml"))
POSITIONS = Sweep(Path(__file__).with_name("positions.yaml"))
KEPT_SHARE = 0.01


def message_bytes(sweep: Sweep, runs: pd.DataFrame) -> pd.Series:
    """Returns each run's mean payload of a message. On a ring a node has two neighbours, or one if N is 2."""
    rounds = runs["id"].map(sweep.read("curves").groupby("id")["rounds"].max())
    neighbours = (runs["nodes"] - 1).clip(upper=2)
    return runs["payload_bytes"] / (rounds * neighbours)


def compressors() -> str:
    rows = []
    for runs in over_seeds(COMPRESSORS.read("runs"), ["label", "algorithm.compressor"]):
        first = runs.fillna({"algorithm.compressor": MISSING}).iloc[0]
        message = message_bytes(COMPRESSORS, runs)
        rows.append(
            {
                "Method": first["label"],
                "Compressor": first["algorithm.compressor"],
                "Seeds": len(runs),
                "A message": size(message),
                "Bits a weight": number(8 * message / runs["parameters"], 3),
                "γ": number(runs["consensus_step"], 3),
                "Own (%)": percent(runs["accuracy_mean"]),
            }
        )
    return table(rows, COMPRESSORS)


def positions() -> str:
    rows = []
    for runs in over_seeds(POSITIONS.read("runs"), ["model", "algorithm.compressor.scope"]):
        first = runs.iloc[0]
        message = message_bytes(POSITIONS, runs)
        rows.append(
            {
                "Model": first["model"],
                "Data": first["data"],
                "Weights": f"{first['parameters']:,}",
                "Scope": first["algorithm.compressor.scope"],
                "A message": size(message),
                "Bits an entry": number(8 * message / (KEPT_SHARE * runs["parameters"]), 1),
            }
        )
    return table(rows, POSITIONS)
