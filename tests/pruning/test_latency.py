import itertools

import pytest
import torch
from torch import nn

from gossiplab_node.pruning import latency


def test_a_call_during_which_the_clock_stood_still_does_not_count(monkeypatch):
    readings = itertools.accumulate(itertools.cycle([0, 0, 0, 0.002]))
    monkeypatch.setattr(latency, "_clock", lambda _: lambda: next(readings))
    assert latency.compare(nn.ReLU(), nn.ReLU(), torch.zeros(1)) == pytest.approx((2, 1))
