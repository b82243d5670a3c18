from itertools import pairwise

import torch
from torch import nn

from gossiplab_node.pruning.costs import multiply_accumulates, peak_memory


def test_multiply_accumulates_by_hand():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3, groups=8), nn.Flatten(), nn.Linear(128, 10))
    assert multiply_accumulates(model, torch.zeros(5, 3, 8, 8)) == 36 * 8 * 27 + 16 * 8 * 9 + 1280


def test_peak_memory_counts_what_is_alive_at_once():
    widths = [10, 100, 1000, 10, 500]
    layers = [nn.Linear(a, b, bias=False) for a, b in pairwise(widths)]
    model = nn.Sequential(*layers[:2], nn.ReLU(inplace=True), nn.Flatten(), *layers[2:])
    weights = 1000 + 100_000 + 10_000 + 5000
    assert peak_memory(model, torch.zeros(2, 10)) == 4 * (weights + 2 * 10 + 2 * (100 + 1000))


def test_multiply_accumulates_of_attention_with_a_learned_query():
    class Pooling(nn.Module):
        def __init__(self):
            super().__init__()
            self.query = nn.Parameter(torch.zeros(1, 1, 16))
            self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

        def forward(self, x):
            return self.attention(self.query.expand(len(x), -1, -1), x, x)[0]

    projections, products = (1 + 5 + 5 + 1) * 16 * 16, 2 * 5 * 16
    assert multiply_accumulates(Pooling(), torch.zeros(3, 5, 16)) == projections + products
