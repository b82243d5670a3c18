import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from gossiplab_node.models.strides import dropping_idle_strides


@pytest.mark.parametrize("sides", [(8, 8), (16, 17), (1, 32)])
def test_a_resnet_on_small_images_computes_the_same_and_has_sound_bf16_gradients(sides):
    torch.manual_seed(0)
    model, inputs = resnet18(num_classes=10).eval(), torch.randn(32, 3, *sides)
    with dropping_idle_strides(model):
        before = model(inputs)
    assert model.layer4[0].conv1.stride[0] == 1
    torch.testing.assert_close(model(inputs), before)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(inputs).float().square().mean()
    assert all(gradient.abs().max() < 1e3 for gradient in torch.autograd.grad(loss, model.parameters()))


def test_a_stride_that_matters_stays():
    shared, padded = nn.Conv2d(1, 1, 3, 2, 1), nn.Conv2d(1, 1, 1, 2, 1)
    model = nn.Sequential(shared, shared, padded)
    with dropping_idle_strides(model):
        model(torch.zeros(1, 1, 2, 2))
    assert shared.stride == padded.stride == (2, 2)


NARROW_SHORTCUTS = """
import torch
from gossiplab_node.models.strides import guard_narrow_shortcuts

torch.manual_seed(0)
for channels in range(1, 18):
    layer = torch.nn.Conv2d(channels, 8, 1, 2, bias=False)
    guard_narrow_shortcuts(layer)
    inputs = torch.randn(32, channels, 16, 16).contiguous(memory_format=torch.channels_last)
    expected = inputs[:, :, ::2, ::2].sum((0, 2, 3)).expand(8, -1)
    for _ in range(10):
        [gradient] = torch.autograd.grad(layer(inputs).sum(), layer.weight)
        torch.testing.assert_close(gradient.flatten(1), expected, rtol=1e-3, atol=1e-3)
"""


@pytest.mark.parametrize(
    "limits", [{}, {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}], ids=["widest", "avx2"]
)
def test_narrow_shortcuts_have_sound_gradients_and_leave_the_heap_whole(limits):
    """Without the guard, the kernel corrupts the heap, so this needs a process of its own."""
    command = [sys.executable, "-c", NARROW_SHORTCUTS]
    ended = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
