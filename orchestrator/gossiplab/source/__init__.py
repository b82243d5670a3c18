"""Identifies the code that a run executes: gossiplab's own version, and the user's modules."""
