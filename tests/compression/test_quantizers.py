import struct

import numpy as np
import pytest
import torch

from gossiplab_node.compression.quantizers import Exact, Qsgd, Sign
from gossiplab_node.compression.streams import Reader
from gossiplab_node.errors import PeerError

COUNTS = [13, 1, 200]


@pytest.mark.parametrize("quantizer", [Exact(COUNTS), Sign(COUNTS), Qsgd(COUNTS, 4)])
def test_a_tensor_packs_like_an_array(quantizer):
    values = np.random.default_rng(0).standard_normal(sum(COUNTS), np.float32)
    torch.manual_seed(0)
    payload = quantizer.pack(values)
    torch.manual_seed(0)
    assert quantizer.pack(torch.tensor(values)) == payload


@pytest.mark.parametrize("scale", [-1, np.inf, np.nan])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(PeerError, match="scale"):
        Sign([3]).read(Reader(struct.pack("<fB", scale, 0)))


def test_a_level_too_high_is_refused():
    payload = Qsgd([1], levels=5).pack(np.ones(1, np.float32))
    with pytest.raises(PeerError, match="level above 4"):
        Qsgd([1], levels=4).read(Reader(payload))
