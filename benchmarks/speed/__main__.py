"""Runs gossiplab and its baselines in turn on the same work, and prints the ratios. Needs Linux and a quiet machine.

`make bench` runs all groups, and `python benchmarks/speed small large` only those.
"""

import sys
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from measure import FLOWER_PYTHON, Command, baseline, data, figure, ours, print_table

RESNET20 = "model.name=resnet20", "train.momentum=0.9", "train.lr=0.1"
# A run ends with an evaluation of every node, which on the whole test set would outlast these benchmarks.
FEW_TESTS = "data.name=few_tests.py:load", "data.augment=true"


class Row(NamedTuple):
    work: str
    unit: str
    ours: float
    baseline: str
    theirs: float
    target: str = ""

    def cells(self) -> list[str]:
        ours, theirs = figure(self.ours, self.unit), figure(self.theirs, self.unit)
        ratio = f"{self.ours / self.theirs:.{2 if self.ours > self.theirs / 100 else 3}f}"
        return [self.work, ours, self.baseline, theirs, ratio, self.target]


def small() -> Iterator[Row]:
    packed, apart, rounds = ours(), ours(workers=8), 200
    others = {"Gloo": baseline("bare.py", "ring", 8, rounds, data("mnist"))}
    if FLOWER_PYTHON.exists():
        others["Flower"] = Command(lambda _: ["flower.py", 8, rounds, data("mnist")], FLOWER_PYTHON)
    for name, other in others.items():
        one, each, theirs = (1000 * command.train_seconds / rounds for command in (packed, apart, other))
        rows = [
            Row("Small: a round", "ms", one, name, theirs, "0.5"),
            Row("Small, a worker for each node: a round", "ms", each, name, theirs, "0.8"),
            Row("Small: the whole command", "s", packed.timed.seconds, name, other.timed.seconds, "1.2"),
            Row("Small: memory", "MiB", packed.sampled.mib, name, other.sampled.mib, "1,000 MiB"),
        ]
        yield from (row if name == "Gloo" else row._replace(target="") for row in rows)


def large() -> Iterator[Row]:
    work = "nodes=4", "data.name=digits", "model.name=ballast.py:build", "train.steps=50"
    for algorithm, kind in (("dpsgd", "ring"), ("ring_allreduce", "allreduce")):
        mine, gloo = ours(*work, f"algorithm.name={algorithm}", workers=4), baseline("bare.py", kind, 4, 10)
        name = f"Large, {algorithm}"
        yield Row(f"{name}: a round", "ms", 100 * mine.train_seconds, "Gloo", 100 * gloo.train_seconds, "2.2")
        yield Row(f"{name}: memory", "MiB", mine.sampled.mib, "Gloo", gloo.sampled.mib, "1,250 MiB")


def codec() -> Iterator[Row]:
    data("cifar10")
    times = baseline("topk.py").timed.figures
    yield Row(
        "Top 1% of ResNet18, encoded", "ms", times["compress"], "`torch.topk` alone", times["topk"], "0.17"
    )
    run = ours(*RESNET20, *FEW_TESTS, "train.batch_size=32", "train.steps=15", "algorithm.name=sparq")
    steps, rounds = (
        fmean(1000 * float(node[f"{phase}_seconds"]) / 3 for node in run.timed.metrics)
        for phase in ("compute", "encode")
    )
    yield Row(
        "ResNet-20, sparq: trigger, codec and mixing",
        "ms",
        rounds,
        "all of a node's round",
        steps + rounds,
        "0.05",
    )


def convex() -> Iterator[Row]:
    mine = ours("nodes=60", "algorithm.name=sparq", "train.steps=5000")
    loop = baseline("bare.py", "loop", 60, 1000, data("mnist"))
    yield Row(
        "sparq on 60 nodes, 5,000 steps",
        "s",
        mine.train_seconds,
        "autograd, no exchange",
        loop.train_seconds,
        "1.5",
    )


def cifar() -> Iterator[Row]:
    mine = ours(
        *RESNET20, *FEW_TESTS, "train.batch_size=128", "nodes=1", "algorithm.name=local", "train.steps=30"
    )
    plain = baseline("plain_cifar.py", data("cifar10"), "--steps", 30)
    one, other = (1e6 * command.train_seconds / (30 * 128) for command in (mine, plain))
    precision = mine.timed.figures["precision"]
    yield Row(
        f"ResNet-20 in {precision}: an image",
        "µs",
        one,
        "plain loop",
        other,
        "0.5" if precision == "bf16" else "1",
    )


def accuracy() -> Iterator[Row]:
    work = *RESNET20, "data.name=cifar10", "nodes=1", "algorithm.name=local", "train.batch_size=32"
    work += "train.steps=400", "train.lr={name: cosine, scale: 0.1}"
    plain = "plain_cifar.py", data("cifar10"), "--steps", 400, "--batch", 32, "--evaluate"
    mine = [100 * ours(*work, f"seed={seed}").timed.figures["accuracy_mean"] for seed in range(3)]
    theirs = [100 * baseline(*plain, "--seed", seed).timed.figures["accuracy"] for seed in range(3)]
    one, other = (f"{min(each):.1f} to {max(each):.1f}" for each in (mine, theirs))
    yield Row(
        f"ResNet-20: test accuracy (seeds: {one})",
        "%",
        fmean(mine),
        f"plain loop ({other})",
        fmean(theirs),
        "the same",
    )


def scale() -> Iterator[Row]:
    many, few = (
        ours("algorithm.name=sparq", f"nodes={n}", f"train.steps={50_000 // n}") for n in (1000, 100)
    )
    name = "sparq on 1,000 nodes"
    yield Row(
        f"{name}: a node's round", "µs", 100 * many.train_seconds, "100 nodes", 100 * few.train_seconds, "1.3"
    )
    yield Row(f"{name}: memory", "MiB", many.sampled.mib, "100 nodes", few.sampled.mib, "2,048 MiB")


def vgg() -> Iterator[Row]:
    work = *FEW_TESTS, "model.name=vgg16", "nodes=12", "train.momentum=0.9", "train.batch_size=32"
    work += "algorithm={name: ring_allreduce, local_steps: 1}", "train.steps=2", "train.eval_average=true"
    state = 12 * 2 * 4 * 33_642_442 / 2**20
    for name, workers, target in ("", None, "8,192 MiB"), (", a worker each", 12, "16,384 MiB"):
        mib = ours(*work, "checkpoint.every=1", workers=workers).sampled.mib
        yield Row(f"12 nodes of VGG16{name}: memory", "MiB", mib, "weights and momentum", state, target)


GROUPS = {group.__name__: group for group in (small, large, codec, convex, cifar, accuracy, scale, vgg)}

if unknown := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"there is no group {min(unknown)}; choose from {', '.join(GROUPS)}")
print_table(
    ["Work", "gossiplab", "Baseline", "Its figure", "Ratio", "Target"],
    (row.cells() for chosen in sys.argv[1:] or GROUPS for row in GROUPS[chosen]()),
)
