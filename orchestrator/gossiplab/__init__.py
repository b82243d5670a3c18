"""A testbed for decentralized and federated learning."""
