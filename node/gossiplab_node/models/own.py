"""Keeps a user's model meaning what it would in a plain PyTorch loop, whatever it does in `forward`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.state.attributes import Attributes
from gossiplab_node.state.tensorfile import octets

_BOOKKEEPING = [name for name in vars(nn.Module()) if name.startswith("_") and name != "_buffers"]


def unsaved_state(model: nn.Module, *others: dict[str, Any]) -> Attributes:
    """All that the layers hold beside the state dict: counters, plain tensors, and buffers that do not persist.

    The dictionaries in `others` are saved along with it.
    """

    def saved_elsewhere() -> Iterator[object]:
        yield from model.state_dict(keep_vars=True).values()
        for table in others:
            if "param_groups" in table:  # it is an optimizer's, whose state dict has these
                yield from (table["state"], table["param_groups"], table["defaults"])
        for layer in model.modules():
            yield layer
            yield from (vars(layer).get(name) for name in _BOOKKEEPING)

    return Attributes(lambda: [*map(vars, model.modules()), *others], saved_elsewhere)


@contextmanager
def unchanged(model: nn.Module) -> Iterator[None]:
    """Undoes what the block does to the model, so that an evaluation changes neither training nor a saved file."""
    state = model.state_dict(keep_vars=True).values()
    tensors = [(tensor, tensor.data, tensor.data.clone()) for tensor in state]
    held = [(table, dict(table)) for layer in model.modules() for table in (vars(layer), layer._buffers)]
    attributes = unsaved_state(model)
    saved = attributes.save(copy=True)
    try:
        yield
    finally:
        for table, entries in held:
            for name, entry in entries.items():
                table[name] = entry
        attributes.restore(saved)
        for tensor, memory, content in tensors:
            tensor.data = memory
            if not torch.equal(memory, content):
                memory.copy_(content)


def digest(model: nn.Module) -> str:
    """A hash of the model's state dict."""
    summed = hashlib.sha256()
    for tensor in model.state_dict().values():
        if isinstance(tensor, Tensor):
            summed.update(octets(tensor).data)
    return summed.hexdigest()


def shared_tensor(one: nn.Module, other: nn.Module) -> str | None:
    """The name of a tensor whose memory both models use, if there is one."""
    places = [
        {t.untyped_storage().data_ptr(): name for name, t in model.state_dict().items() if _has_memory(t)}
        for model in (one, other)
    ]
    return next((name for place, name in places[0].items() if place in places[1]), None)


def _has_memory(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.layout == torch.strided and entry.numel() > 0


def differences(trained: nn.Module, new: nn.Module) -> Iterator[str]:
    """The names of the layers' numbers and tensors that differ between two models."""
    for (path, layer), twin in zip(trained.named_modules(), new.modules(), strict=False):
        others = vars(twin) | twin._buffers
        for name, value in (vars(layer) | layer._buffers).items():
            other = others.get(name)
            if isinstance(value, Tensor):
                differs = not (isinstance(other, Tensor) and torch.equal(value, other))
            else:
                differs = isinstance(value, int | float) and value != other
            if differs:
                yield f"{path}.{name}".removeprefix(".")
