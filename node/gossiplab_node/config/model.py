"""The `model` section."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from gossiplab_node.config.section import Section, one_of

DENSE_MODELS = ("softmax", "mlp")
IMAGE_MODELS = ("cnn", "resnet20", "lenet5", "tinyyolov2", "mobilenetv2", "resnet18", "resnet50", "vgg16")
MODELS = DENSE_MODELS + IMAGE_MODELS


class ModelConfig(Section):
    """The model. All nodes start from the same weights."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*MODELS, plugin=True)] = "mlp"
    """`my.py:build` is called as `build(input_shape, classes)` and returns a `torch.nn.Module`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """More keyword arguments for that call, such as `hidden: [256, 128]` for `mlp`."""
