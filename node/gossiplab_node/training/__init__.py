"""A node apart from its peers: the flat buffer, local steps, evaluation and checkpoints."""
