"""Measures the workers' memory over a long run, and what checkpoints cost at the default setting.

    python benchmarks/soak.py [ROUNDS]

A metric plug-in reads its worker's resident memory at each of 20 evaluations.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

import psutil

ALGORITHMS = ("dpsgd", "sparq")
# As many weights as ResNet18, with momentum and estimates. A straggler makes the run last on any machine.
LARGE = {
    "nodes": 4,
    "model": {"name": "mlp", "options": {"hidden": [3300, 3300]}},
    "data": "digits",
    "algorithm": "sparq",
    "train": {"steps": 40, "eval_every": 0, "lr": 0.01, "momentum": 0.9, "device": "cpu"},
    "faults": [{"name": "straggle", "node": 0, "delay": "10s"}],
}


def resident(outputs: object, labels: object) -> float:
    """Runs in the workers."""
    return float(psutil.Process().memory_info().rss)


def settings(algorithm: str, rounds: int) -> dict[str, object]:
    metrics = [f"{Path(__file__).resolve()}:resident"]
    return {
        "nodes": 3,
        "model": "softmax",
        "data": "digits",
        "algorithm": {"name": algorithm, "local_steps": 1},
        "train": {"steps": rounds, "eval_every": rounds // 20, "metrics": metrics, "device": "cpu"},
        "checkpoint": {"every": rounds // 20},
    }


def growth(table: Path) -> float:
    """The most bytes that any worker gained after the first fifth of the run."""
    readings: dict[str, list[float]] = {}
    for row in csv.DictReader(table.read_text().splitlines()):
        readings.setdefault(row["node"], []).append(float(row["test_resident"]))
    return max(max(each[3:]) - each[3] for each in readings.values())


def main(rounds: int = 10_000) -> None:
    import gossiplab

    with tempfile.TemporaryDirectory() as scratch:
        for name, config in {**{name: settings(name, rounds) for name in ALGORITHMS}, "large": LARGE}.items():
            gossiplab.run(config, runtime="local", workers=2, out=(folder := Path(scratch, name)), quiet=True)
            if config is LARGE:
                summary = json.loads((folder / "summary.json").read_bytes())
                cost = (
                    f"{summary['checkpoint_seconds'] / summary['seconds']:.1%} of {summary['seconds']:.0f} s"
                )
                print(f"{summary['parameters']:,} parameters on each of 4 nodes: checkpoints took {cost}")
            else:
                grown = growth(folder / "metrics.csv")
                print(
                    f"{name}, {rounds:,} rounds: {grown / 1024:,.0f} KiB more after the first fifth",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
