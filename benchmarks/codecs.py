"""Prints each codec's bits for a kept entry and its times, beside `torch.topk` alone.

    python benchmarks/codecs.py [--device cuda] [--model resnet20 ...] [--name sign_topk ...]

A `trained` vector is the change of the weights over five SGD steps on MNIST (softmax) or CIFAR-10, where the
largest entries come in clusters. A `gaussian` one has no structure for the position code to use.
Times are medians on one thread: CPU time on a CPU, and wall time on a GPU.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import torch
from torch import Tensor

from gossiplab.datasets.prepare import prepare_data
from gossiplab_node.compression import build_compressor
from gossiplab_node.compression.updates import Sparse
from gossiplab_node.config.compression import COMPRESSORS, CompressorConfig
from gossiplab_node.config.data import DataConfig
from gossiplab_node.config.model import ModelConfig
from gossiplab_node.models import build_model
from gossiplab_node.tasks.dataset import Dataset


def trained_update(name: str, device: torch.device) -> tuple[Tensor, list[torch.Size]]:
    config = DataConfig(name="mnist" if name == "softmax" else "cifar10")
    data = Dataset(prepare_data(config), config, nodes=1, seed=0, device=device)
    model = build_model(ModelConfig(name=name), data.input_shape, data.classes).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    weights = []
    for step in range(15):
        inputs, labels = data.batch(0, step, 32)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        if step in (9, 14):
            weights.append(torch.cat([p.detach().flatten() for p in model.parameters()]))
    return weights[1] - weights[0], [p.shape for p in model.parameters()]


def milliseconds(call: Callable[[], object], device: torch.device) -> float:
    clock = time.thread_time if device.type == "cpu" else time.perf_counter
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.05:
        start = clock()
        call()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(clock() - start)
    return 1000 * statistics.median(times)


def topk_milliseconds(vector: Tensor) -> float:
    """The baseline is given the magnitudes for free, and need not sort."""
    return milliseconds(partial(torch.topk, vector.abs(), len(vector) // 100, sorted=False), vector.device)


def measure(config: CompressorConfig, shapes: list[torch.Size], vector: Tensor, topk: float) -> list[str]:
    compressor, target = build_compressor(config, shapes), torch.zeros_like(vector)
    payload, update = compressor.compress(vector)
    calls = [
        lambda: compressor.compress(vector),
        lambda: compressor.decode(payload),
        lambda: update.add_to(target, 0.5),
    ]
    times = [milliseconds(call, vector.device) for call in calls]
    is_sparse = isinstance(update, Sparse)
    bits = 8 * len(payload) / len(update.positions if is_sparse else vector)
    return [f"{len(payload):,}", f"{bits:.2f}", *(f"{t:.3f}" for t in times), f"{topk / times[0]:.1f}"]


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--model", nargs="+", default=["softmax", "resnet20", "resnet18"])
    parser.add_argument("--name", nargs="+", choices=COMPRESSORS, default=["sign_topk"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    header = ["Model", "Vector", "Compressor", "Scope", "Bytes", "Bits an entry"]
    header += ["Compress ms", "Decode ms", "Add ms", "torch.topk ÷ compress"]
    row(*header)
    row(*["---"] * len(header))
    for model in arguments.model:
        torch.manual_seed(0)
        trained, shapes = trained_update(model, arguments.device)
        for kind, vector in {"trained": trained, "gaussian": torch.randn_like(trained)}.items():
            topk = topk_milliseconds(vector)
            for name, scope in product(arguments.name, ("model", "tensor")):
                config = CompressorConfig(name=name, scope=scope)
                row(model, kind, name, scope, *measure(config, shapes, vector, topk))


if __name__ == "__main__":
    main()
