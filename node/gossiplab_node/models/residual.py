"""Networks with shortcuts.

A shortcut that changes shape is a 1x1 convolution. He et al. pad ResNet-20's with zeros instead, which ties
the widths of its stages together and so rules out channel removal.
"""

from torch import Tensor, nn

from gossiplab_node.config.units import Count
from gossiplab_node.models.convolutional import conv_norm, global_pool, he_initialized


class Residual(nn.Module):
    """body(x) + shortcut(x)."""

    def __init__(self, body: nn.Module, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = body
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else nn.Sequential(*conv_norm(inputs, outputs, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.shortcut(x)
        return total


def resnet20(input_shape: tuple[int, ...], classes: int, width: Count = 16) -> nn.Module:
    """The CIFAR network of He et al. (2016), section 4.2."""
    layers = [*conv_norm(input_shape[0], width, 3), nn.ReLU(inplace=True)]
    inputs = width
    for outputs in [width] * 3 + [2 * width] * 3 + [4 * width] * 3:
        stride = outputs // inputs
        body = nn.Sequential(
            *conv_norm(inputs, outputs, 3, stride), nn.ReLU(inplace=True), *conv_norm(outputs, outputs, 3)
        )
        layers += [Residual(body, inputs, outputs, stride), nn.ReLU(inplace=True)]
        inputs = outputs
    return he_initialized(nn.Sequential(*layers, *global_pool(), nn.Linear(inputs, classes)))


def resnet18(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    return _torchvision_resnet("resnet18", input_shape[0], classes)


def resnet50(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    return _torchvision_resnet("resnet50", input_shape[0], classes)


def _torchvision_resnet(name: str, channels: int, classes: int) -> nn.Module:
    from torchvision.models import get_model

    model: nn.Module = get_model(name, num_classes=classes)
    if channels != 3:
        model.conv1 = he_initialized(nn.Conv2d(channels, 64, 7, 2, 3, bias=False))
    return model


# Table 2 of Sandler et al.: expansion, width, blocks, and the first block's stride.
_MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 1),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def mobilenetv2(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    """MobileNetV2 (Sandler et al., 2018) as commonly adapted to CIFAR, whose weights Masci (2024) counts.

    The stem and the second stage keep the resolution, every block expands, and every block of stride 1 has a
    shortcut.
    """
    layers = [*conv_norm(input_shape[0], 32, 3), nn.ReLU6(inplace=True)]
    inputs = 32
    for expansion, outputs, blocks, first_stride in _MOBILENET_STAGES:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = expansion * inputs
            body = nn.Sequential(
                *(*conv_norm(inputs, wide, 1), nn.ReLU6(inplace=True)),
                *(*conv_norm(wide, wide, 3, stride, groups=wide), nn.ReLU6(inplace=True)),
                *conv_norm(wide, outputs, 1),
            )
            layers.append(Residual(body, inputs, outputs, stride) if stride == 1 else body)
            inputs = outputs
    layers += [*conv_norm(inputs, 1280, 1), nn.ReLU6(inplace=True)]
    return nn.Sequential(*layers, *global_pool(), nn.Linear(1280, classes))
