"""All that the orchestrator and a worker agree on. Nothing here imports torch."""
