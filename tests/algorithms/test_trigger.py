import math

import numpy as np
import pytest
from safetensors.torch import load, save

from gossiplab_node.algorithms.trigger import should_send
from gossiplab_node.config.algorithm import Trigger

ROUNDS = 600
NOISE = np.random.default_rng(0).lognormal(0, 0.3, ROUNDS)
DRIFTS = {
    "steady": NOISE,
    "rising": np.geomspace(1e-9, 1e9, ROUNDS) * NOISE,
    "falling": np.geomspace(1e9, 1e-9, ROUNDS) * NOISE,
    "only_rising": np.geomspace(1e-9, 1e9, ROUNDS),
    "only_falling": np.geomspace(1e9, 1e-9, ROUNDS),
    "cliffs": 1e6 ** (np.arange(ROUNDS) // 50 % 2) * NOISE,
    "constant": np.ones(ROUNDS),
    "zero": np.zeros(ROUNDS),
}


def silences(drifts, share=0.3, state=None):
    config, state = Trigger(name="adaptive", silent=share), {} if state is None else state
    return np.array([not should_send(config, state, float(drift), 0.1, 0.1) for drift in drifts])


@pytest.mark.parametrize(
    ("drift", "threshold", "sends"), [(2.01, 8, True), (2, 8, False), (0, 8, False), (0, 0, True)]
)
def test_a_fixed_threshold_scales_with_the_squared_learning_rate(drift, threshold, sends):
    state = {}
    assert should_send(Trigger(), state, drift, threshold, lr=0.5) is sends
    assert state == {}


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.9])
@pytest.mark.parametrize("drifts", DRIFTS)
def test_every_stretch_of_rounds_has_its_share_of_silence(drifts, share):
    surplus = np.cumsum(silences(DRIFTS[drifts], share) - share)
    assert np.ptp(surplus) <= 5


@pytest.mark.parametrize("drifts", DRIFTS)
def test_a_share_of_zero_always_sends(drifts):
    assert not silences(DRIFTS[drifts], 0).any()


@pytest.mark.parametrize("drifts", ["steady", "rising", "falling"])
def test_the_silent_rounds_are_those_with_less_to_say(drifts):
    silent = silences(DRIFTS[drifts])
    assert NOISE[silent].mean() < 0.8 * NOISE[~silent].mean()


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_the_scale_of_the_drift_changes_nothing(scale):
    assert (silences(NOISE * scale) == silences(NOISE)).all()


def test_a_restored_state_continues_exactly():
    state = {}
    before = silences(NOISE[:101], state=state)
    after = silences(NOISE[101:], state=load(save(state)))
    assert [*before, *after] == list(silences(NOISE))
    assert state["trigger"].numel() < 20


@pytest.mark.parametrize("name", ["constant", "adaptive"])
@pytest.mark.parametrize("drift", [math.nan, math.inf])
def test_a_diverged_node_is_never_silent(name, drift):
    config, state = Trigger(name=name, silent=0.9), {}
    assert all(should_send(config, state, drift, 1e30, 1.0) for _ in range(20))
