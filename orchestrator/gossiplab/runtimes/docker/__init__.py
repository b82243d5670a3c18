"""Workers in containers: one for each node by default, on a private network."""
