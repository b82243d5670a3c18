"""The user's side of pruning: a run's study, the choice of a cell, and models as files."""
