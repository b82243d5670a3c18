"""The `model` section."""

from typing import Annotated, Any, ClassVar

from gossiplab_node.config.section import Section, one_of


class ModelConfig(Section):
    """The model. All nodes start from the same weights."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of("softmax", "mlp", "cnn", "resnet20", plugin=True)] = "mlp"
    """`my.py:build` is called as `build(input_shape, classes)` and returns a `torch.nn.Module`."""
    options: dict[str, Any] = {}
    """More keyword arguments for that call."""
