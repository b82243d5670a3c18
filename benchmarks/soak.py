"""Measures the workers' memory over a long run, and what checkpoints cost at the default setting.

    python benchmarks/soak.py [ROUNDS]

A metric plug-in reads its worker's resident memory at each of 20 evaluations.
"""

import csv
import sys
import tempfile
from pathlib import Path

import psutil

ALGORITHMS = ("dpsgd", "sparq")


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
    }


def growth(table: Path) -> float:
    """The most bytes that any worker gained after the first fifth of the run."""
    readings: dict[str, list[float]] = {}
    for row in csv.DictReader(table.read_text().splitlines()):
        readings.setdefault(row["node"], []).append(float(row["test_resident"]))
    return max(max(each[3:]) - each[3] for each in readings.values())


def main(rounds: int = 10_000) -> None:
    import gossiplab
    from gossiplab_node.runfolder import RunFolder

    print("| Algorithm | Rounds | Growth after the first fifth | Checkpoints' share of the run |")
    print("| --- | --- | --- | --- |")
    for algorithm in ALGORITHMS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = RunFolder(Path(scratch, "run"))
            gossiplab.run(
                settings(algorithm, rounds), runtime="local", workers=2, out=folder.path, quiet=True
            )
            summary, grown = folder.read_summary(), growth(folder.table("metrics"))
        cost = f"{summary['checkpoint_seconds'] / summary['seconds']:.2%} of {summary['seconds']:.0f} s"
        print(f"| {algorithm} | {rounds:,} | {grown / 1024:,.0f} KiB | {cost} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
