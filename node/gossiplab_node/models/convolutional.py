"""Plain stacks of convolutions. Pooling rounds up, so that an 8x8 image never shrinks to nothing."""

import math
from itertools import pairwise

from torch import nn

from gossiplab_node.config.units import Count, Share
from gossiplab_node.models.dense import dense_layers


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def global_pool() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def _halve() -> nn.Module:
    return nn.MaxPool2d(2, ceil_mode=True)


def cnn(input_shape: tuple[int, ...], classes: int, width: Count = 16) -> nn.Module:
    """Two 3x3 convolutions and a linear layer."""
    channels, *sides = input_shape
    return nn.Sequential(
        *(nn.Conv2d(channels, width, 3, padding=1), _halve(), nn.ReLU()),
        *(nn.Conv2d(width, 2 * width, 3, padding=1), _halve(), nn.ReLU()),
        nn.Flatten(),
        nn.Linear(2 * width * math.prod(math.ceil(side / 4) for side in sides), classes),
    )


def lenet5(input_shape: tuple[int, ...], classes: int, widen: Count = 3) -> nn.Module:
    """LeNet-5 (LeCun et al., 1998) with ReLU and max pooling, and every layer `widen` times as wide.

    At 3 it has exactly the weights that Masci (2024) counts. Images under 32 pixels are padded.
    """
    channels, *sides = input_shape
    paddings = (2 if min(sides) < 32 else 0, 2 if min(sides) < 28 else 0)
    for padding in paddings:
        sides = [math.ceil((side + 2 * padding - 4) / 2) for side in sides]
    return nn.Sequential(
        *(nn.Conv2d(channels, 6 * widen, 5, padding=paddings[0]), _halve(), nn.ReLU()),
        *(nn.Conv2d(6 * widen, 16 * widen, 5, padding=paddings[1]), _halve(), nn.ReLU()),
        nn.Flatten(),
        *dense_layers(16 * widen * math.prod(sides), 120 * widen, 84 * widen, classes),
    )


def tinyyolov2(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    """The first seven convolutions of Tiny YOLOv2 (Redmon and Farhadi, 2017), under a linear classifier."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((input_shape[0], 16, 32, 64, 128, 256, 512, 1024)):
        layers += [*conv_norm(inputs, outputs, 3), nn.LeakyReLU(0.1, inplace=True)]
        if outputs <= 256:
            layers.append(_halve())
    return nn.Sequential(*layers, *global_pool(), nn.Linear(1024, classes))


def vgg16(input_shape: tuple[int, ...], classes: int, dropout: Share = 0.5) -> nn.Module:
    """VGG-16 (Simonyan and Zisserman, 2015) with BatchNorm, and a head that starts from 512 features.

    torchvision's cannot be used: it first draws 103 million weights for a head that is replaced here.
    """
    layers: list[nn.Module] = []
    inputs = input_shape[0]
    for outputs, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(depth):
            layers += [*conv_norm(inputs, outputs, 3), nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(_halve())
    model = nn.Sequential(
        *layers,
        *global_pool(),
        *(nn.Linear(512, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout)),
        *(nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout)),
        nn.Linear(4096, classes),
    )
    return he_initialized(model)


def he_initialized(model: nn.Module) -> nn.Module:
    """Draws the convolutions' weights as He et al. (2015) do, and as torchvision does for VGG and ResNet."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return model
