"""Carries messages between nodes: inside a worker, or over gRPC."""
