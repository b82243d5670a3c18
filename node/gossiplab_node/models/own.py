"""Keeps a user's model meaning what it would in a plain PyTorch loop, whatever it does in `forward`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError
from gossiplab_node.generators import seed_torch
from gossiplab_node.models.modes import evaluating
from gossiplab_node.state.attributes import Attributes
from gossiplab_node.state.tensorfile import octets

_BOOKKEEPING = [name for name in vars(nn.Module()) if name.startswith("_") and name != "_buffers"]


def unsaved_state(model: nn.Module) -> Attributes:
    """All that the layers hold beside the state dict: counters, plain tensors, and buffers that do not persist."""

    def saved_elsewhere() -> Iterator[object]:
        yield from model.state_dict(keep_vars=True).values()
        for layer in model.modules():
            yield layer
            yield from (vars(layer).get(name) for name in _BOOKKEEPING)

    return Attributes(lambda: [vars(layer) for layer in model.modules()], saved_elsewhere)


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
    """Changes when the model's state dict does."""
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


def require_saved_whole(trained: nn.Module, new: nn.Module, inputs: Tensor) -> None:
    """Raises InputError unless `new`, given the state dict of `trained`, computes what that does."""
    new.float().load_state_dict(trained.state_dict())
    outputs = []
    for model in trained, new:
        with (
            torch.random.fork_rng([inputs.device] if inputs.is_cuda else []),
            torch.no_grad(),
            unchanged(model),
            evaluating(model),
        ):
            seed_torch(0, inputs.device)
            outputs.append(model(inputs.clone()))
    scale = float(outputs[0].nan_to_num(0, 0, 0).abs().max())
    if not torch.allclose(outputs[0], outputs[1], rtol=0, atol=1e-4 * scale, equal_nan=True):
        names = ", ".join(f"`{name}`" for name in _differences(trained, new))
        raise InputError(
            f"model: its outputs depend on something outside its state dict ({names or 'a closure or a global'}), "
            "so the saved model would not score what is reported; keep that in a buffer, with register_buffer"
        )


def _differences(trained: nn.Module, new: nn.Module) -> Iterator[str]:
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
