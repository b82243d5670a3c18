import pandas as pd

from gossiplab.results.cells import best_cell, frontier, limits_of
from gossiplab_node.config.pruning import BudgetConfig
from gossiplab_node.contract.objective import ACCURACY, Objective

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
    assert best_cell(MEANS, ACCURACY, {}) == "b"
    assert best_cell(MEANS, ACCURACY, limits_of(BudgetConfig(latency="2ms"))) == "c"
    assert best_cell(MEANS, ACCURACY, limits_of(BudgetConfig(latency="2ms", file_size="9B"))) == "e"
    assert best_cell(MEANS, ACCURACY, {"latency_ms": 0.5}) is None


def test_where_lower_is_better_the_lowest_validation_figure_chooses():
    error = Objective(column="error", higher_is_better=False)
    means = MEANS.assign(val_error=[3, 3, 7, float("nan"), 20], error=[9, 9, 9, 1, 9])
    assert best_cell(means, error, {}) == "b"
    assert best_cell(means, error, {"latency_ms": 2}) == "c"
    assert frontier(means, error, "latency_ms") == ["e", "c", "a"]


def test_the_frontier_leaves_out_what_a_cheaper_cell_matches():
    assert frontier(MEANS, ACCURACY, "file_bytes") == ["e", "d", "b"]
    assert frontier(MEANS, ACCURACY, "latency_ms") == ["e", "c", "a"]
