"""Stands in for a shared folder where workers have no disk in common, as on a cluster.

One process, the store, holds a run's files. Each worker fetches what it needs to a disk of its own and uploads
what it writes, and the orchestrator keeps the user's run folder a copy of the store's. Nothing here imports torch.
"""
