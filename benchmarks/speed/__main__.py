"""Runs gossiplab and its baselines in turn on the same work, and prints the ratios. Needs Linux and a quiet machine.

`make bench` runs all groups, and `python benchmarks/speed small large` only those.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from measure import FLOWER_PYTHON, Command, baseline, ours

from gossiplab.datasets import prepare_data
from gossiplab_node.config.data import DataConfig

Row = tuple[str, str, float, str, float]
"""The work, the unit, our figure, the baseline's name, and its figure."""


def data(name: str) -> Path:
    return prepare_data(DataConfig(name=name))


def small() -> Iterator[Row]:
    packed, apart, rounds = ours(), ours(workers=8), 200
    others = {"Gloo": baseline("bare.py", "ring", 8, rounds, data("mnist"))}
    if FLOWER_PYTHON.exists():
        others["Flower"] = Command(lambda _: ["flower.py", 8, rounds, data("mnist")], FLOWER_PYTHON)
    for name, other in others.items():
        theirs = 1000 * other.times[0] / rounds
        yield "Small: a round", "ms", 1000 * packed.times[0] / rounds, name, theirs
        yield "Small, a worker for each node: a round", "ms", 1000 * apart.times[0] / rounds, name, theirs
        yield "Small: the whole command", "s", packed.times[1], name, other.times[1]
        yield "Small: memory", "MiB", packed.mib, name, other.mib


def large() -> Iterator[Row]:
    work = "nodes=4", "data.name=digits", "model.name=ballast.py:build", "train.steps=50"
    for algorithm, kind in (("dpsgd", "ring"), ("ring_allreduce", "allreduce")):
        mine, gloo = ours(*work, f"algorithm.name={algorithm}", workers=4), baseline("bare.py", kind, 4, 10)
        yield f"Large, {algorithm}: a round", "ms", 100 * mine.times[0], "Gloo", 100 * gloo.times[0]
        yield f"Large, {algorithm}: memory", "MiB", mine.mib, "Gloo", gloo.mib


def convex() -> Iterator[Row]:
    mine, loop = ours("nodes=60", "algorithm.name=sparq"), baseline("bare.py", "loop", 60, 200, data("mnist"))
    yield "sparq on 60 nodes, 1,000 steps", "s", mine.times[0], "autograd with no exchange", loop.times[0]


def cifar() -> Iterator[Row]:
    work = "model.name=resnet20", "data.name=cifar10", "train.batch_size=128", "train.momentum=0.9"
    mine = ours(*work, "nodes=1", "algorithm.name=local", "train.steps=40")
    plain, images = baseline("plain_cifar.py", 40, data("cifar10")), 40 * 128
    yield (
        "ResNet-20: an image",
        "µs",
        1e6 * mine.times[0] / images,
        "plain loop",
        1e6 * plain.times[0] / images,
    )


def scale() -> Iterator[Row]:
    many, few = (
        ours("algorithm.name=sparq", f"nodes={n}", f"train.steps={50_000 // n}") for n in (1000, 100)
    )
    yield "sparq on 1,000 nodes: a node's round", "µs", 100 * many.times[0], "100 nodes", 100 * few.times[0]
    yield "sparq on 1,000 nodes: memory", "MiB", many.mib, "100 nodes", few.mib


GROUPS = {group.__name__: group for group in (small, large, convex, cifar, scale)}

print("| Work | gossiplab | Baseline | Its figure | Ratio |\n| --- | --- | --- | --- | --- |")
for chosen in sys.argv[1:] or GROUPS:
    for work, unit, mine, name, theirs in GROUPS[chosen]():
        figures = (f"{figure:,.{0 if figure >= 100 else 1}f} {unit}" for figure in (mine, theirs))
        print(
            "| {} | {} | {name} | {} | {:.2f} |".format(work, *figures, mine / theirs, name=name), flush=True
        )
