"""The small workload as FedAvg in Flower's gRPC mode, on loopback: `flower.py NODES ROUNDS DATA`."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_LOG_LEVEL="ERROR")

import flwr
import numpy as np


def serve(nodes: int, rounds: int, data: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    ends: list[float] = []
    strategy = flwr.server.strategy.FedAvg(
        min_fit_clients=nodes,
        min_available_clients=nodes,
        fraction_evaluate=0,
        initial_parameters=flwr.common.ndarrays_to_parameters([np.zeros(7850, np.float32)]),
        evaluate_fn=lambda *_: ends.append(time.perf_counter()),
    )
    clients = [
        subprocess.Popen([sys.executable, __file__, "client", address, str(node), str(nodes), data])
        for node in range(nodes)
    ]
    # The first round waits for the clients to start, so it is not timed.
    flwr.server.start_server(
        server_address=address, config=flwr.server.ServerConfig(rounds + 1), strategy=strategy
    )
    for client in clients:
        client.wait()
    print(f'{{"train_seconds": {ends[-1] - ends[1]}}}')


def join(address: str, node: int, nodes: int, data: Path) -> None:
    from softmax import Softmax

    model = Softmax(data, node, nodes)

    class Client(flwr.client.NumPyClient):
        def fit(self, parameters: list[np.ndarray], config: object) -> tuple[list[np.ndarray], int, dict]:
            model.values.numpy()[:] = parameters[0]
            model.train(5)
            return [model.values.numpy()], 1, {}

    flwr.client.start_client(server_address=address, client=Client().to_client(), insecure=True)


if sys.argv[1] == "client":
    join(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
else:
    serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
