import torch

from gossiplab_node.compression import build_compressor
from gossiplab_node.config.compression import CompressorConfig


def apply(tensors, rank):
    compressor = build_compressor(CompressorConfig(name="low_rank", rank=rank), [t.shape for t in tensors])
    payload = compressor.encode(torch.cat([tensor.flatten() for tensor in tensors]))
    target = torch.zeros(compressor.size)
    compressor.decode(payload).add_to(target)
    return payload, target


def test_a_matrix_of_that_rank_and_small_tensors_survive():
    torch.manual_seed(0)
    tensors = [(torch.randn(8, 2) @ torch.randn(2, 27)).view(8, 3, 3, 3), torch.randn(8), torch.randn(3, 3)]
    payload, result = apply(tensors, rank=2)
    torch.testing.assert_close(result, torch.cat([tensor.flatten() for tensor in tensors]))
    assert len(payload) == 4 * (2 * (8 + 27) + 8 + 9)


def test_it_comes_near_the_best_approximation():
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(side, 20)).Q for side in (20, 50))
    spectrum = 0.6 ** torch.arange(20.0)
    matrix = left * spectrum @ right.T
    kept = torch.stack([apply([matrix], rank=3)[1].square().sum() for _ in range(20)])
    best = spectrum[:3].square().sum()
    assert 0.97 * best < kept.mean() <= best
