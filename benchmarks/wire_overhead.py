"""Measures what TLS, HTTP/2 and TCP add to a peer message, on a ring of containers.

    python benchmarks/wire_overhead.py

A metric plug-in reads each container's interface counter at two evaluations. The difference leaves out
start-up and handshakes. It keeps acknowledgements, receipts, control calls and IP and Ethernet headers.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

NODES, NEIGHBOURS, STEPS = 3, 2, 2000
CASES = {
    "choco, sign_topk 1%": "{name: choco, local_steps: 1, compressor: {name: sign_topk, ratio: 0.01}}",
    "dpsgd": "{name: dpsgd, local_steps: 1}",
}


def interface_bytes(outputs: object, labels: object) -> float:
    """Runs in the containers. All that one of them receives, another has sent."""
    return float(Path("/sys/class/net/eth0/statistics/rx_bytes").read_text())


def measure(algorithm: str, scratch: Path) -> tuple[float, float]:
    """The mean size of a message: as gossiplab counts it, and on the network."""
    config = scratch / "wire.yaml"
    config.write_text(
        f"topology: ring\nnodes: {NODES}\nmodel: softmax\ndata: digits\nalgorithm: {algorithm}\n"
    )
    settings = [f"train.steps={2 * STEPS}", f"train.eval_every={STEPS}", "train.eval_average=false"]
    settings += ["checkpoint.every=0", f"train.metrics={Path(__file__).resolve()}:interface_bytes"]
    command = [Path(sys.executable).with_name("gossiplab"), "run", config, *settings]
    subprocess.run([*command, "--runtime", "docker", "--out", scratch / "run"], check=True, stdout=sys.stderr)
    with (scratch / "run" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))

    def per_message(column: str) -> float:
        first, last = (sum(float(r[column]) for r in rows if int(r["step"]) == s) for s in (STEPS, 2 * STEPS))
        return (last - first) / (NODES * NEIGHBOURS * STEPS)

    return per_message("bytes_sent"), per_message("test_interface_bytes")


def main() -> None:
    print("| Message of `softmax` on digits | `bytes_sent` | On the network | Added |")
    print("| --- | --- | --- | --- |")
    for name, algorithm in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            counted, carried = measure(algorithm, Path(scratch))
        print(f"| {name} | {counted:,.0f} B | {carried:,.0f} B | {carried - counted:,.0f} B |", flush=True)


if __name__ == "__main__":
    main()
