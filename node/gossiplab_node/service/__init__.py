"""The worker process: its gRPC service, the nodes it hosts, and what it records."""
