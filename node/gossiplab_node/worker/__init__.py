"""The worker process: its gRPC service, the nodes that it hosts, and its signs of life."""
