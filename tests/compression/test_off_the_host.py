"""The branches that a GPU takes, run on any machine.

Tensors are on torch's meta device, which stands in for the GPU. That device holds no values, so each tensor
carries its own on the CPU. As on a GPU, an operation on tensors of both devices is an error.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gossiplab_node.compression import NonFiniteError, build_compressor
from gossiplab_node.config.compression import COMPRESSORS, CompressorConfig


class Elsewhere(torch.Tensor):
    @staticmethod
    def __new__(cls, host):
        tensor = cls._make_wrapper_subclass(cls, host.shape, host.stride(), dtype=host.dtype, device="meta")
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise AssertionError("these tensors work only under `TwoDevices`")

    def numpy(self, *, force=False):
        assert force, "a GPU's tensor has no array of its own"
        return self.host.numpy().copy()


class TwoDevices(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = dict(options or {})
        # A GPU takes indices and single numbers from the CPU, and nothing else.
        operands = arguments[0] if operation is torch.ops.aten.index.Tensor else (arguments, options)
        devices = {each.device.type for each in tree_leaves(operands) if torch.is_tensor(each) and each.dim()}
        if len(devices) > 1 and operation is not torch.ops.aten.copy_.default:
            raise RuntimeError(f"{operation} got tensors on two devices")

        elsewhere = any(isinstance(each, Elsewhere) for each in tree_leaves(arguments))
        if options.get("device"):
            elsewhere, options["device"] = options["device"].type == "meta", "cpu"
        arguments, options = tree_map_only(Elsewhere, lambda tensor: tensor.host, (arguments, options))
        result = operation(*arguments, **options)
        return tree_map_only(torch.Tensor, Elsewhere, result) if elsewhere else result


def test_the_devices_do_not_mix():
    with TwoDevices(), pytest.raises(RuntimeError, match="two devices"):
        torch.zeros(3, device="meta").index_add_(0, torch.arange(3), torch.ones(3, device="meta"))


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("scope", ["model", "tensor"])
def test_the_payload_and_the_update_are_the_same(name, scope):
    compressor = build_compressor(CompressorConfig(name=name, scope=scope, ratio=0.1), [(9, 20), (9,), (9,)])
    results = []
    for device in ("cpu", "meta"):
        torch.manual_seed(0)
        with TwoDevices():
            vector = torch.randint(-9, 10, [compressor.size]).float().to(device)
            payload, update = compressor.compress(vector)
            update.add_to(vector, -0.3)
            compressor.decode(payload).add_to(vector, 0.5)
            results.append((payload, vector.numpy(force=True).tolist()))
            vector[100].fill_(torch.nan)
            with pytest.raises(NonFiniteError):
                compressor.encode(vector)
    assert results[0] == results[1]
