import re
from collections import Counter
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["reliability.md", "security.md"])
def test_every_test_that_the_docs_name_exists(page):
    named = re.findall(r"`(\S+\.py)::(\w+)`", (TESTS.parent / "docs" / page).read_text(encoding="utf-8"))
    assert named
    assert [name for file, name in named if f"def {name}(" not in (TESTS / file).read_text("utf-8")] == []


def test_nodes_with_unequal_shards_make_equal_numbers_of_steps(run):
    data = {"name": "digits", "partition": {"name": "dirichlet", "alpha": 0.05}}
    config = {"nodes": 8, "model": "softmax", "data": data, "algorithm": "dpsgd", "train": {"epochs": 2}}
    finished, samples = run(config, workers=2), Counter()
    for row in finished.table("classes"):
        samples[row["node"]] += row["samples"]
    assert max(samples.values()) > 2 * min(samples.values())
    assert [row["rounds"] for row in finished.table("metrics")] == [finished.summary["steps"]] * 8
