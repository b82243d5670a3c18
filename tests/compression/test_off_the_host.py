"""The branches that a GPU takes, run on the CPU through a tensor that says it is elsewhere."""

import pytest
import torch

from gossiplab_node.compression import NonFiniteError, build_compressor
from gossiplab_node.config.compression import COMPRESSORS, CompressorConfig


class Elsewhere(torch.Tensor):
    is_cpu = False

    def numpy(self, *, force=False):
        assert force, "a GPU's tensor has no array of its own"
        return self.as_subclass(torch.Tensor).numpy().copy()


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("scope", ["model", "tensor"])
def test_the_payload_and_the_update_are_the_same(name, scope):
    compressor = build_compressor(CompressorConfig(name=name, scope=scope, ratio=0.1), [(9, 20), (9,), (9,)])
    results = []
    for kind in (torch.Tensor, Elsewhere):
        torch.manual_seed(0)
        vector = torch.randint(-9, 10, [compressor.size]).float().as_subclass(kind)
        payload, update = compressor.compress(vector)
        update.add_to(vector, -0.3)
        results.append((payload, vector.tolist()))
        vector[100] = torch.nan
        with pytest.raises(NonFiniteError):
            compressor.encode(vector)
    assert results[0] == results[1]
