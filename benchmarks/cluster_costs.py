"""Measures what a pod and a node cost on Kubernetes, for sparq on a ring with MNIST.

    python benchmarks/cluster_costs.py IMAGE

Metric plug-ins read each pod's own counters at two evaluations. A checkpoint is weighed as it comes home.
"""

import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

PODS, LOCAL_STEPS = 2, 5
CASES = [("softmax", 2, 200), ("mlp", 2, 40), ("mlp", 100, 3), ("softmax", 10_000, 2)]
"""The model, the nodes, and the rounds between the evaluations."""


def own_memory(outputs: object, labels: object) -> float:
    """Of the container's two processes, without the pages of libraries and data, which are files."""
    memories = (psutil.Process(pid).memory_info() for pid in (None, 1))
    return sum(memory.rss - memory.shared for memory in memories)


def file_memory(outputs: object, labels: object) -> float:
    return psutil.Process().memory_info().shared


def processor(outputs: object, labels: object) -> float:
    return time.process_time()


def write_data(file: Path) -> None:
    """MNIST's training set. The test set is tiny, so that evaluation costs little."""
    from gossiplab.datasets import prepare_data
    from gossiplab_node.config.data import DataConfig

    x, y = (np.load(prepare_data(DataConfig(name="mnist")) / f"{name}_train.npy") for name in "xy")
    np.savez(file, x_train=x[..., 0], y_train=y, x_test=x[:20, ..., 0], y_test=y[:20])


def measure(image: str, model: str, nodes: int, rounds: int, out: Path) -> list[str]:
    import gossiplab

    steps, sizes, ended = rounds * LOCAL_STEPS, [0], threading.Event()

    def weigh() -> None:
        while not ended.wait(0.1):
            with suppress(FileNotFoundError):
                sizes.append((out / f"checkpoints/step-{steps}/node-0.safetensors").stat().st_size)

    metrics = [f"{Path(__file__).resolve()}:{name}" for name in ("own_memory", "file_memory", "processor")]
    config = {
        "topology": "ring",
        "nodes": nodes,
        "model": model,
        "data": {"name": str(out.with_name("data.npz")), "partition": "iid"},
        "algorithm": {"name": "sparq", "local_steps": LOCAL_STEPS},
        "train": {"steps": 2 * steps, "batch_size": 6, "eval_every": steps, "metrics": metrics},
        "checkpoint": {"every": steps},
    }
    threading.Thread(target=weigh, daemon=True).start()
    run = gossiplab.run(
        config, runtime="kubernetes", image=image, workers=PODS, resources="cpu=500m", out=out, quiet=True
    )
    ended.set()
    first, last = (rows for _, rows in run.metrics[run.metrics.node == nodes - 1].groupby("step"))
    seconds = last.test_processor.item() - first.test_processor.item()
    links = len(run.links) / nodes
    return [
        f"`{model}`, {run.summary['parameters']:,} weights",
        f"{nodes // PODS:,}",
        f"{last.test_own_memory.item() / 1e6:,.0f} MB",
        f"{last.test_file_memory.item() / 1e6:,.0f} MB",
        f"{1e3 * seconds / rounds / (nodes // PODS):.1f} ms",
        f"{run.summary['bytes_sent'] / (nodes * links * 2 * rounds):,.0f} B",
        f"{max(sizes) / 1e3:,.0f} kB",
    ]


def main(image: str) -> None:
    print(
        "| Model | Nodes a pod | Own memory | Mapped files | CPU, a node's round | Message | A node's checkpoint |"
    )
    print("| --- " * 7 + "|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            write_data(Path(scratch, "data.npz"))
            print(f"| {' | '.join(measure(image, *case, Path(scratch, 'run')))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
