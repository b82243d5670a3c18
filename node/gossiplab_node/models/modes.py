"""Switches a model between training and evaluation. A layer that its author left in `eval()` stays there."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def start_training(model: nn.Module) -> nn.Module:
    """Calls `train()` on a new model. One that comes wholly in `eval()`, as pretrained ones do, trains whole."""
    left = [layer for layer in model.modules() if not layer.training] if model.training else []
    model.train()
    for layer in left:
        layer.training = False
    return model


@contextmanager
def evaluating(model: nn.Module) -> Iterator[nn.Module]:
    """Puts the model in `eval()`, and afterwards each layer back in the mode that it had."""
    modes = [(layer, layer.training) for layer in model.modules()]
    was_training = model.training
    model.eval()
    try:
        yield model
    finally:
        model.train(was_training)  # a model may override this method
        for layer, mode in modes:
            layer.training = mode
