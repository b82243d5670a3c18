"""A container's health check: `python -m gossiplab_node.worker.probe` exits with 0 while its worker answers."""

import sys
import tempfile

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

ADDRESS = f"unix:{tempfile.gettempdir()}/gossiplab-health"
"""Serves the standard health check, and nothing else."""


def is_serving(address: str = ADDRESS) -> bool:
    with grpc.insecure_channel(address) as channel:
        try:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


if __name__ == "__main__":
    sys.exit(not is_serving())
