"""All that runs inside a worker: training, algorithms, links and the node service."""
