import pytest
from pydantic import ValidationError

from gossiplab.configfile import load_sweep
from gossiplab_node.config.schedule import SCHEDULES, Schedule

STEPS, STEPS_PER_EPOCH = 100, 2.5

# A schedule as it is typed, and its values at some steps, worked out by hand.
WORKED = [
    (0.3, {0: 0.3, 99: 0.3}),
    ("1e-3", {0: 0.001}),
    ({"scale": 0.8, "warmup": 4}, {0: 0.2, 1: 0.4, 3: 0.8, 4: 0.8}),
    ({"scale": 1, "warmup": 2, "unit": "epochs"}, {0: 0.2, 3: 0.8, 4: 1, 5: 1}),
    ({"name": "inverse_time", "scale": 1, "offset": 10}, {0: 0.1, 10: 0.05, 90: 0.01}),
    ({"name": "inverse_time", "scale": 6, "unit": "epochs"}, {0: 6, 5: 2}),
    ({"name": "power", "scale": 2}, {0: 2, 3: 4, 99: 20}),
    ({"name": "power", "scale": 8, "offset": 2, "exponent": -2}, {0: 2, 2: 0.5}),
    ({"name": "piecewise", "milestones": [10, 20], "factor": 0.2}, {9: 0.1, 10: 0.02, 19: 0.02, 20: 0.004}),
    ({"name": "piecewise", "scale": 1, "milestones": 3, "unit": "epochs"}, {7: 1, 8: 0.1}),
    ({"name": "piecewise", "milestones": [2, 5], "values": [3, 0, 7]}, {1: 3, 2: 0, 4: 0, 5: 7, 99: 7}),
    ({"name": "piecewise", "milestones": 3, "values": [4, 1], "warmup": 2}, {0: 2, 2: 4, 3: 1}),
    ({"name": "staircase", "scale": 2.5, "increment": 1.5, "every": 20}, {19: 2.5, 20: 4, 99: 8.5}),
    ({"name": "staircase", "scale": 1, "increment": 2, "every": 20, "until": 50}, {39: 3, 40: 5, 99: 5}),
    ({"name": "staircase", "scale": 0, "increment": 1, "every": 4, "unit": "epochs"}, {9: 0, 10: 1, 20: 2}),
    ({"name": "cosine", "scale": 2}, {0: 2, 25: 1 + 0.5**0.5, 50: 1, 100: 0}),
    ({"name": "cosine", "scale": 1, "warmup": 10}, {4: 0.5, 10: 1, 40: 0.75, 55: 0.5, 70: 0.25}),
    ({"name": "cosine", "scale": 1, "warmup": 4, "unit": "epochs"}, {4: 0.5, 40: 0.75, 70: 0.25}),
    ({"name": "cosine", "scale": 1, "warmup": 100}, {49: 0.5, 99: 1}),
]


@pytest.mark.parametrize(("typed", "expected"), WORKED)
def test_values_are_those_worked_out_by_hand(typed, expected):
    schedule = Schedule.model_validate(typed)
    assert {step: schedule.at(step, STEPS, STEPS_PER_EPOCH) for step in expected} == pytest.approx(expected)
    assert Schedule.model_validate(schedule.model_dump()) == schedule


def test_every_schedule_is_worked_out():
    assert {Schedule.model_validate(typed).name for typed, _ in WORKED} == set(SCHEDULES)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (-0.1, "greater than or equal to 0"),
        ({"name": "inverse_time", "offset": 0}, "must be above 0"),
        ({"name": "staircase", "every": 0}, "must be above 0"),
        ({"name": "piecewise", "milestones": [20, 10]}, "rising order"),
        ({"name": "piecewise", "milestones": [10, 20], "values": [1, 2]}, "needs 3 numbers"),
        ({"milestones": 10, "values": [1, 2]}, "for piecewise, not for constant"),
    ],
)
def test_a_senseless_schedule_is_refused(typed, cause):
    with pytest.raises(ValidationError, match=cause):
        Schedule.model_validate(typed)


def test_the_shipped_cifar_sweep_has_the_papers_schedules():
    experiments = [point.loaded.experiment for point in load_sweep("sparq-cifar10", ["seed=0"])]
    [sparq] = [experiment for experiment in experiments if experiment.algorithm.name == "sparq"]
    for epoch in range(5, 400):
        lr = 0.1 if epoch < 200 else 0.02 if epoch < 300 else 0.004
        threshold = min(2.5 + 1.5 * (min(epoch, 350) // 20), 1 / lr)
        assert sparq.train.lr.at(24 * epoch, 24 * 400, 24) == pytest.approx(lr)
        assert sparq.algorithm.trigger.at(24 * epoch, 24 * 400, 24) == pytest.approx(threshold)
