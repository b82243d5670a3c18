"""Prints `consensus_step: auto` beside the best value of a grid, from real runs on one worker.

    python benchmarks/consensus_step.py [--silent] [CASE ...]

The grid is 1, 1/2, 1/4 and so on. It is walked outwards from `auto` until the best validation accuracy has a
worse value on each side. Accuracies are the mean of the nodes' own models on the test set, for one seed.
The rule's constants were fitted to MNIST, so no case uses it.

With --silent it prints instead what each share of silent rounds costs, as a mean over three seeds.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path
from typing import Any

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runs.session import Session, open_session
from gossiplab.runs.supervisor import Progress
from gossiplab_node.errors import RunError

TASKS: dict[str, dict[str, Any]] = {
    "softmax": {"data.name": "fashion_mnist", "train.lr": {"name": "inverse_time", "scale": 1, "offset": 30}},
    "mlp": {"data.name": "digits", "train.lr": {"name": "cosine", "scale": 0.02}, "train.momentum": 0.9},
    "resnet20": {"data.name": "digits", "train.lr": {"name": "cosine", "scale": 0.02}, "train.momentum": 0.9},
}

# Model, topology, nodes, steps, algorithm and compressor. `sparq` has 5 local steps and `choco` has 1.
CASES: list[tuple[str, str, int, int, str, dict[str, Any]]] = [
    ("softmax", "ring", 12, 2000, "sparq", {"name": "sign_topk", "ratio": 0.01}),
    ("mlp", "ring", 8, 2000, "sparq", {"name": "sign_topk", "ratio": 0.01, "scope": "tensor"}),
    ("softmax", "torus", 12, 1000, "choco", {"name": "topk", "ratio": 0.001}),
    ("mlp", "ring", 8, 600, "choco", {"name": "sign"}),
    ("softmax", "complete", 10, 1000, "sparq", {"name": "randk", "ratio": 0.05}),
    ("mlp", "star", 10, 1000, "sparq", {"name": "qsgd_topk", "ratio": 0.1}),
    ("softmax", "ring", 8, 1000, "sparq", {"name": "qsgd"}),
    ("mlp", "torus", 9, 1000, "sparq", {"name": "sign_randk", "ratio": 0.5}),
    ("softmax", "star", 8, 800, "choco", {"name": "qsgd_randk", "ratio": 0.02}),
    ("mlp", "complete", 8, 1000, "sparq", {"name": "identity"}),
    ("mlp", "ring", 8, 1000, "sparq", {"name": "low_rank"}),
    ("softmax", "ring", 60, 1000, "sparq", {"name": "sign_topk", "ratio": 0.02}),
    ("resnet20", "ring", 4, 400, "sparq", {"name": "sign_topk", "ratio": 0.05, "scope": "tensor"}),
]

SHARES = (0, 0.1, 0.3, 0.5)


class Quiet:
    def notify(self, message: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


def run(session: Session, keys: dict[str, Any]) -> dict[str, Any]:
    """The run's summary; a value of the grid that diverges scores 0."""
    shared = {"data.partition": {"name": "dirichlet", "alpha": 0.5}, "data.validation": 0.1}
    quick = {"train.batch_size": 16, "train.eval_every": 0, "train.eval_average": False}
    experiment = load_experiment({"seed": 1}, shared | quick | keys).experiment
    with tempfile.TemporaryDirectory() as path:
        folder = create_run(experiment, Path(path))
        try:
            session.run(experiment, prepare(experiment), folder, 1, Quiet())
        except RunError as error:
            if "diverged" not in str(error) or "algorithm.consensus_step" not in keys:
                raise
            return {"val_accuracy": 0}
        return folder.read_summary()


def best_of_grid(session: Session, keys: dict[str, Any], start: float) -> dict[str, Any]:
    grid: dict[int, dict[str, Any]] = {}
    best = round(-math.log2(start))
    while missing := [power for power in (best - 1, best, best + 1) if power >= 0 and power not in grid]:
        grid |= {power: run(session, keys | {"algorithm.consensus_step": 2.0**-power}) for power in missing}
        best = max(grid, key=lambda power: grid[power]["val_accuracy"])
    return grid[best]


def settings(case: int, silent: float = 0.3) -> dict[str, Any]:
    model, topology, nodes, steps, algorithm, compressor = CASES[case]
    keys = TASKS[model] | {"model": model, "topology": topology, "nodes": nodes, "train.steps": steps}
    keys |= {"algorithm.name": algorithm, "algorithm.compressor": compressor}
    return (
        keys | {"algorithm.trigger": {"name": "adaptive", "silent": silent}} if algorithm == "sparq" else keys
    )


def grid_row(session: Session, case: int) -> list[object]:
    model, topology, nodes, steps, algorithm, compressor = CASES[case]
    keys = settings(case)
    task = {key: value for key, value in keys.items() if not key.startswith("algorithm.")}
    alone, auto = run(session, task | {"algorithm.name": "local"}), run(session, keys)
    best = best_of_grid(session, keys, auto["consensus_step"])
    return [
        *(case, model, f"{topology} {nodes}", steps, algorithm, " ".join(map(str, compressor.values()))),
        f"{100 * alone['accuracy_mean']:.1f}",
        *(f"{100 * one['accuracy_mean']:.1f} ({one['consensus_step']:.3g})" for one in (auto, best)),
        f"{100 * (auto['accuracy_mean'] - best['accuracy_mean']):+.1f}",
    ]


def silent_row(session: Session, case: int) -> list[object]:
    cells: list[object] = [case]
    for share in SHARES:
        runs = [run(session, settings(case, share) | {"seed": seed}) for seed in range(3)]
        accuracy, silent = (
            statistics.mean(one[key] for one in runs) for key in ("val_accuracy", "silent_share")
        )
        cells.append(f"{100 * accuracy:.1f} ({silent:.3f})")
    return cells


def show(cells: list[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", type=int, help=f"0 to {len(CASES) - 1}; all by default")
    parser.add_argument("--silent", action="store_true", help="vary the share of silent rounds, not γ")
    arguments = parser.parse_args()
    header: list[object] = ["Case", "Model", "Graph", "Steps", "Algorithm", "Compressor"]
    header += ["`local`", "`auto` (γ)", "Grid (γ)", "Gap"]
    if arguments.silent:
        header[1:] = [f"`silent: {share}`" for share in SHARES]
    show(header)
    show(["---"] * len(header))
    with open_session("local", False, print) as session:
        for case in arguments.cases or range(len(CASES)):
            if not arguments.silent:
                show(grid_row(session, case))
            elif "algorithm.trigger" in settings(case):
                show(silent_row(session, case))


if __name__ == "__main__":
    main()
