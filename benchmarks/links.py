"""Prints how near a shaped link comes to its rate, and the virtual clock to the real one. Needs a quiet machine."""

import tempfile
from pathlib import Path

import gossiplab

BASE = {"model": "softmax", "train": {"eval_every": 0, "eval_average": False, "device": "cpu"}}
# Node 0 only sends, and so keeps its link busy.
ONE_WAY = "nodes=2", "topology=dag", "algorithm=consensus"
CASES = {
    "One way, 100 kbit/s": [*ONE_WAY, "train.steps=20", "link.rate=100kbit"],
    "One way, 10 Mbit/s": [*ONE_WAY, "model=mlp", "train.steps=100", "link.rate=10mbit"],
    "dpsgd, 2 nodes, 10 Mbit/s": [
        "nodes=2",
        "algorithm=dpsgd",
        "model=mlp",
        "train.steps=100",
        "link.rate=10mbit",
    ],
    "sparq, 8 nodes, 100 kbit/s, 20 ms": [
        "model=mlp",
        "train.steps=500",
        "link={rate: 100kbit, delay: 20ms}",
    ],
}


def main() -> None:
    print(
        "| Run | Rate delivered | Real clock | Virtual clock | Difference |\n| --- | --- | --- | --- | --- |"
    )
    for name, overrides in CASES.items():
        with tempfile.TemporaryDirectory() as out:
            real, virtual = (
                gossiplab.run(
                    BASE,
                    [*overrides, f"link.clock={clock}"],
                    runtime="local",
                    out=Path(out, clock),
                    quiet=True,
                )
                for clock in ("real", "virtual")
            )
            seconds, modelled = real.summary["train_seconds"], virtual.summary["train_seconds"]
            kbits = 8 * real.links["bytes_sent"].mean() / seconds / 1000
            rate = f"{kbits:,.1f} kbit/s" if name.startswith("One way") else ""
            print(f"| {name} | {rate} | {seconds:.2f} s | {modelled:.2f} s | {modelled / seconds - 1:+.1%} |")


if __name__ == "__main__":
    main()
