"""Baselines in bare PyTorch, forked after import: `bare.py KIND NODES ROUNDS [DATA]`.

`ring` and `allreduce` use torch.distributed's Gloo with a process for each node; with DATA a round starts with five
softmax steps, and without it ResNet18's worth of values is exchanged. `loop` trains the nodes in turn with no
exchange, one process for each core.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
from ballast import RESNET18_VALUES
from softmax import Softmax, report


def work(
    rank: int, processes: int, store: str, kind: str, nodes: int, rounds: int, data: Path | None
) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=processes)
    models = [Softmax(data, node, nodes) for node in range(rank, nodes, processes)] if data else []
    x = models[0].values if models else torch.randn(RESNET18_VALUES)
    neighbours = {(rank + side) % nodes: torch.empty_like(x) for side in (-1, 1) if kind == "ring"}
    dist.barrier()
    start = time.perf_counter()
    for _ in range(rounds):
        for model in models:
            model.train(5)
        if kind == "allreduce":
            dist.all_reduce(x)
            x /= nodes
        elif kind == "ring":
            requests = [dist.irecv(buffer, peer) for peer, buffer in neighbours.items()]
            for request in requests + [dist.isend(x, peer) for peer in neighbours]:
                request.wait()
            for buffer in neighbours.values():
                x += buffer
            x /= 3
    dist.barrier()
    if rank == 0:
        report(time.perf_counter() - start)


def main(kind: str, nodes: int, rounds: int, data: Path | None) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    count = len(os.sched_getaffinity(0)) if kind == "loop" else nodes
    with tempfile.TemporaryDirectory() as folder:
        shared = count, f"{folder}/store", kind, nodes, rounds, data
        context = multiprocessing.get_context("fork")
        processes = [context.Process(target=work, args=(rank, *shared)) for rank in range(count)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]) if sys.argv[4:] else None)
