"""Writes trained and pruned models as files, for `gossiplab prune` and `gossiplab export`."""
