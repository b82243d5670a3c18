import math

import pytest

from gossiplab.report.comparison import Comparison
from gossiplab.results import load


@pytest.mark.parametrize(
    ("ends", "target"),
    [
        ({"sparq": 0.957}, 0.95),
        ({"sparq": 0.902}, 0.89),
        ({"sparq": 0.897, "dpsgd": 0.92}, 0.89),
        ({"sparq": 0.12, "dpsgd": 0.917}, 0.91),
        ({"sparq": 0.88, "dpsgd": 0.917, "local": 0.86}, 0.91),
        ({"sparq": 0.892, "local": 0.86}, 0.89),
        ({"sparq": 0.915, "local": 0.9}, math.nan),
        ({"local": 0.9}, math.nan),
    ],
)
def test_the_default_target(make_run, ends, target):
    comparison = Comparison(load(*(make_run(name, [end], algorithm=name) for name, end in ends.items())))
    assert list(comparison.targets.values()) == [[pytest.approx(target, nan_ok=True)]] * len(ends)


def test_the_worst_seed_sets_the_target(make_run):
    results = load(make_run("a", [0.93]), make_run("b", [0.907], seed=1))
    assert list(Comparison(results).targets.values()) == [[0.9]]


def test_local_limits_only_the_targets_of_its_own_problem(make_run):
    runs = [
        make_run(f"{name}-{partition}", [end], algorithm=name, data={"partition": partition})
        for partition, ends in {"iid": (0.907, 0.9), "sorted": (0.807, 0.2)}.items()
        for name, end in zip(("sparq", "local"), ends, strict=True)
    ]
    targets = {group.name: target for group, (target,) in Comparison(load(*runs)).targets.items()}
    assert math.isnan(targets["sparq, iid"])
    assert targets["sparq, sorted"] == 0.8
