"""ResNet-20 on CIFAR-10: gossiplab's nodes under sparq, beside as many processes of the plain loop with no exchange.

`make bench-gpu` runs it. `--device cpu --nodes 2 --steps 5 --batch 4` tries the script without a GPU.
"""

import argparse
from collections.abc import Iterator

from measure import baseline, data, figure, ours, print_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
for name, default in ("nodes", 8), ("steps", 500), ("batch", 128):
    parser.add_argument(f"--{name}", type=int, default=default)
options = parser.parse_args()


def rows() -> Iterator[list[str]]:
    work = "model.name=resnet20", "data.name=few_tests.py:load", "data.augment=true", "algorithm.name=sparq"
    work += "train.momentum=0.9", "train.lr=0.1", f"train.device={options.device}", f"nodes={options.nodes}"
    work += f"train.steps={options.steps}", f"train.batch_size={options.batch}"
    runs = [ours(*work, workers=workers).timed.figures for workers in (None, 1)]
    plain = baseline(
        *("plain_cifar.py", data("cifar10"), "--device", options.device, "--processes", options.nodes),
        *("--steps", options.steps, "--batch", options.batch),
    )
    images = options.nodes * options.steps * options.batch
    for run in runs:
        seconds = run["train_seconds"], plain.train_seconds
        hardware = run["hardware"]["gpu"] or run["hardware"]["cpu"]
        paces = (figure(images / each, "images/s") for each in seconds)
        yield [hardware, str(run["workers"]), run["precision"], *paces, f"{seconds[1] / seconds[0]:.2f}"]


print_table(["Hardware", "Workers", "Precision", "gossiplab", "Plain loop", "Speed-up"], rows())
