"""Measures each feature at one size and at ten times that, as whole commands.

`python benchmarks/speed/breadth.py` runs all, and with words after it, the rows whose names hold one of them.
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Command, figure, gossiplab, ours, print_table

from gossiplab_node.config.compression import COMPRESSORS

FASHION = "data.name=fashion_mnist", "train.steps=10", "algorithm.local_steps=1"
DIGITS = "data.name=digits", "train.steps=10", "algorithm.local_steps=1"
CALLS = """
import sys, gossiplab
for call in range(int(sys.argv[1])):
    gossiplab.run("quickstart", {"train.steps": 10}, runtime="local", out=f"{sys.argv[2]}/{call}", quiet=True)
"""
scratch = tempfile.TemporaryDirectory()


def mlp(weights: int) -> str:
    """Of Fashion-MNIST, in thousands."""
    return f"model={{name: mlp, options: {{hidden: {round(1000 * weights / 795)}}}}}"


def made(*overrides: str, command: str = "run") -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch.name))
    assert gossiplab(command, "base.yaml", *overrides, "--runtime", "local", "--out", folder).timed
    return folder


def report(runs: int) -> Command:
    """Ten real runs of 20 evaluations, and copies of them under other seeds."""
    grid = "algorithm.name=[dpsgd,sparq]", "nodes=[4,6,8,10,12]"
    sweep = made(
        *DIGITS, "train.steps=20", "train.eval_every=1", "train.eval_average=true", *grid, command="sweep"
    )
    folders = []
    for summary in sorted(sweep.rglob("summary.json")):
        for seed in range(runs // 10):
            folders.append(shutil.copytree(summary.parent, sweep.with_name(f"{sweep.name}-{len(folders)}")))
            config = folders[-1] / "config.yaml"
            config.write_text(re.sub(r"(?m)^seed: 0", f"seed: {seed}", config.read_text()))
    return gossiplab("report", *folders, "--out", "{out}/report.html")


def grid(cells: int) -> Command:
    percents = list(range(5, 5 + 9 * (cells // 4), 9))
    study = f"pruning={{strategies: [gup, lup, lsp, slim], percents: {percents}, recovery: [recalibrate]}}"
    return ours(*DIGITS, "model=cnn", "nodes=4", study)


def render(runtime: str) -> Callable[[int], Command]:
    options = "--runtime", runtime, "--image", "gossiplab-node", "--out", "{out}"
    return lambda n: gossiplab("render", "base.yaml", *DIGITS, f"nodes={n}", *options)


FEATURES: list[tuple[str, int, Callable[[int], Command]]] = [
    (
        "`check`, nodes of an expander",
        100,
        lambda n: gossiplab("check", "quickstart", "topology=expander", f"nodes={n}"),
    ),
    ("Start-up, nodes", 100, lambda n: ours(*FASHION, "train.steps=1", "topology=torus", f"nodes={n}")),
    ("Start-up, workers", 3, lambda n: ours(*DIGITS, "nodes=30", workers=n)),
    ("Python API, calls", 2, lambda n: Command(lambda out: ["-c", CALLS, n, out])),
    ("`sweep`, runs", 4, lambda n: ours(*DIGITS, f"seed={list(range(n))}", command="sweep")),
    ("Evaluation of an MLP, nodes", 30, lambda n: ours(*FASHION, "model=mlp", f"nodes={n}")),
    (
        "50 evaluations and their report, nodes",
        100,
        lambda n: ours(*DIGITS, "train.steps=50", "train.eval_every=1", "algorithm=local", f"nodes={n}"),
    ),
    ("`fedavg`, nodes", 100, lambda n: ours(*DIGITS, "topology=star", "algorithm.name=fedavg", f"nodes={n}")),
    (
        "A complete graph, links",
        992,
        lambda n: ours(*DIGITS, "topology=complete", f"nodes={round(n**0.5 + 0.5)}"),
    ),
    (
        "Every codec, thousand weights",
        200,
        lambda n: ours(
            *FASHION,
            mlp(n),
            "nodes=2",
            "train.steps=5",
            "algorithm.name=choco",
            f"algorithm.compressor=[{','.join(COMPRESSORS)}]",
            command="sweep",
        ),
    ),
    (
        "9 checkpoints, thousand weights",
        500,
        lambda n: ours(*FASHION, mlp(n), "nodes=4", "checkpoint.every=1"),
    ),
    ("Pruning grid, cells", 4, grid),
    (
        "`prune`, thousand weights",
        500,
        lambda n: gossiplab(
            "prune",
            made(*FASHION, mlp(n), "nodes=1") / "models/node-0.safetensors",
            "--out",
            "{out}/model.compact",
        ),
    ),
    ("`report`, runs", 50, report),
    ("`render` for Docker, nodes", 100, render("docker")),
    ("`render` for Kubernetes, nodes", 100, render("kubernetes")),
    ("Docker, containers (wall time)", 2, lambda n: ours(*DIGITS, "nodes=20", workers=n, runtime="docker")),
]


def rows() -> Iterator[list[str]]:
    for name, size, command in FEATURES:
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            both = [command(n).sampled for n in (size, 10 * size)]
            times = [figure(each.cpu_seconds, "s") for each in both]
            memory = [figure(each.mib, "MiB") for each in both]
            if "wall time" in name:  # containers are no children of the command
                times, memory = [figure(each.seconds, "s") for each in both], ["", ""]
            yield [name, f"{size:,}", *times, *memory]


with scratch:
    print_table(["Work", "Size", "CPU time", "At 10×", "Memory", "At 10×"], rows())
