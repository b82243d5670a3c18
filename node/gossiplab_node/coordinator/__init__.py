"""Worker 0's lead of a run: its orders to all workers, its tables and its checkpoints."""
