import pandas as pd

from gossiplab.results.cells import best_cell, frontier, limits_of
from gossiplab_node.config.pruning import BudgetConfig

MEANS = pd.DataFrame(
    {
        "val_accuracy": [0.90, 0.90, 0.85, 0.80, 0.50],
        "accuracy": [0.1, 0.1, 0.1, 0.99, 0.1],
        "latency_ms": [4, 4, 2, 2, 1],
        "file_bytes": [100, 20, 30, 10, 5],
    },
    index=list("abcde"),
)


def test_validation_accuracy_chooses_within_the_limits():
    assert best_cell(MEANS, {}) == "b"
    assert best_cell(MEANS, limits_of(BudgetConfig(latency="2ms"))) == "c"
    assert best_cell(MEANS, limits_of(BudgetConfig(latency="2ms", file_size="9B"))) == "e"
    assert best_cell(MEANS, {"latency_ms": 0.5}) is None


def test_the_frontier_leaves_out_what_a_cheaper_cell_matches():
    assert frontier(MEANS, "file_bytes") == ["e", "d", "b"]
    assert frontier(MEANS, "latency_ms") == ["e", "c", "a"]
