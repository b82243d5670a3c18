"""A node's life: its local steps, its rounds and its clock. The training loop is in `node`."""
