import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from gossiplab_node.training.strides import dropping_idle_strides, guard_narrow_shortcuts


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


@pytest.mark.parametrize(("channels", "guarded"), [(2, True), (7, True), (16, False)])
def test_a_narrow_shortcut_trains_in_the_plain_layout_and_has_sound_gradients(channels, guarded):
    torch.manual_seed(0)
    layer = nn.Conv2d(channels, 8, 1, 2, bias=False)
    inputs = torch.randn(32, channels, 16, 16).contiguous(memory_format=torch.channels_last)
    guard_narrow_shortcuts(layer)
    outputs = layer(inputs)
    assert outputs.is_contiguous() == guarded
    outputs.sum().backward()
    expected = inputs[:, :, ::2, ::2].sum((0, 2, 3)).expand(8, -1)
    torch.testing.assert_close(layer.weight.grad.flatten(1), expected, rtol=1e-3, atol=1e-3)
    assert not layer.eval()(inputs).is_contiguous()  # inference keeps the faster layout
