"""Builds the model that an experiment names.

A builder is called as `build(input_shape, classes, **options)`. No `forward` in the zoo knows a layer's
width, so channels can be removed from any of them.
"""

import inspect
from collections.abc import Callable

from pydantic import ValidationError, validate_call
from torch import nn

from gossiplab_node.config.model import IMAGE_MODELS, ModelConfig
from gossiplab_node.config.section import suggest
from gossiplab_node.errors import InputError
from gossiplab_node.extensions import with_options
from gossiplab_node.models import convolutional, dense, residual
from gossiplab_node.plugins import is_plugin, load_plugin

ZOO: dict[str, Callable[..., nn.Module]] = {
    "softmax": dense.softmax,
    "mlp": dense.mlp,
    "cnn": convolutional.cnn,
    "lenet5": convolutional.lenet5,
    "tinyyolov2": convolutional.tinyyolov2,
    "vgg16": convolutional.vgg16,
    "resnet20": residual.resnet20,
    "resnet18": residual.resnet18,
    "resnet50": residual.resnet50,
    "mobilenetv2": residual.mobilenetv2,
}


def build_model(
    config: ModelConfig,
    input_shape: tuple[int, ...],
    classes: int,
    build: Callable[..., nn.Module] | None = None,
) -> nn.Module:
    """A new model, with weights drawn from torch's global generator. `build` is a plug-in that is loaded already."""
    if is_plugin(config.name):
        return _build_own(build or load_plugin(config.name), config, input_shape, classes)
    if config.name in IMAGE_MODELS:
        _require_images(config.name, input_shape)
    build = ZOO[config.name]
    known = list(inspect.signature(build).parameters)[2:]
    for option in config.options:
        if option not in known:
            choices = suggest(option, known) if known else "it takes none"
            raise InputError(f"model.options: {config.name} has no option `{option}`; {choices}")
    try:
        return validate_call(build)(input_shape, classes, **config.options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"model.options.{problem['loc'][0]}: {problem['msg']}") from None


def _require_images(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 3:
        advice = (
            "add a channel axis with x[:, None]" if len(shape) == 2 else "use softmax, mlp or your own model"
        )
    elif shape[2] <= 4 < shape[0]:
        advice = "move the channels first with x.transpose(0, 3, 1, 2)"
    else:
        return
    raise InputError(
        f"{name} needs images of shape (channels, height, width), but samples have shape {shape}; {advice}"
    )


def _build_own(
    build: Callable[..., nn.Module], config: ModelConfig, input_shape: tuple[int, ...], classes: int
) -> nn.Module:
    model = with_options(config.name, build, ("input_shape", "classes"), config.options)(input_shape, classes)
    if not isinstance(model, nn.Module):
        raise InputError(f"{config.name} returned {type(model).__name__}, not a torch.nn.Module")
    return model
