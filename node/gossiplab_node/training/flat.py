"""A model whose tensors are views of one flat float32 vector, which algorithms read and write in place.

The vector holds the trainable parameters (a tied one once) and then the float buffers. Frozen parameters,
integer buffers and the buffers of layers left in `eval()` stay outside it, so they are never sent or averaged.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError


class _Slot(NamedTuple):
    """Where the model keeps one of its tensors, and that tensor's part of the vector."""

    name: str
    table: dict[str, Tensor]
    key: str
    tensor: Tensor
    view: Tensor


class FlatModel:
    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._dtypes = {}
        for name, entry in module.state_dict().items():
            if not isinstance(entry, Tensor):
                raise InputError(f"model: `{name}` of its state dict is no tensor, so it could not be saved")
            self._dtypes[name] = entry.dtype
        self.module = module.to(device).float()
        parameters = {name: p for name, p in module.named_parameters() if p.requires_grad}
        if not parameters:
            raise InputError("model: it has no trainable parameter")
        for name, parameter in parameters.items():
            if parameter.is_complex():
                raise InputError(f"model: `{name}` is complex; hold it as pairs of reals, with view_as_real")
        buffers = {
            name: buffer
            for name, buffer in module.named_buffers()
            if buffer.is_floating_point() and name in self._dtypes and self._owner(name).training
        }
        self.parameters = list(parameters.values())
        self._frozen = {name: p for name, p in module.named_parameters() if not p.requires_grad}

        tensors = parameters | buffers
        hosts = self._hosts = _hosts(tensors)
        own = {name: tensor for name, tensor in tensors.items() if name not in hosts}
        self.shapes = [tensor.shape for name, tensor in own.items() if name in parameters]
        """Of the tensors that `weights` is made of, in order."""
        self.values = torch.cat([tensor.detach().reshape(-1) for tensor in own.values()])
        self.weights = self.values[: sum(shape.numel() for shape in self.shapes)]
        parts = self.values.split([tensor.numel() for tensor in own.values()])
        views = {name: part.view(own[name].shape) for name, part in zip(own, parts, strict=True)}
        for name, host in hosts.items():
            tensor = tensors[name]
            offset = views[host].storage_offset() + tensor.storage_offset() - own[host].storage_offset()
            views[name] = self.values.as_strided(tensor.shape, tensor.stride(), offset)

        self._slots = []
        for name, tensor in tensors.items():
            tensor.data = views[name]
            table = self._owner(name)._parameters if name in parameters else self._owner(name)._buffers
            self._slots.append(_Slot(name, table, name.rpartition(".")[2], tensor, views[name]))  # type: ignore[arg-type]

    def adjust_gradient(self, adjust: Callable[[Tensor], None]) -> None:
        """Lets `adjust` change the gradients in place, as one vector that is laid out like `weights`."""
        self.reclaim()
        gradient = torch.zeros_like(self.weights)
        views = [gradient.as_strided(p.shape, p.stride(), p.storage_offset()) for p in self.parameters]
        for parameter, view in zip(self.parameters, views, strict=True):
            if parameter.grad is not None:
                view.add_(parameter.grad)
        adjust(gradient)
        for slot, parameter, view in zip(self._slots, self.parameters, views, strict=False):
            is_used = parameter.grad is not None or view.any()
            parameter.grad = view if is_used and slot.name not in self._hosts else None

    def float_tensors(self) -> list[Tensor]:
        """`values`, and the float tensors of the state dict that lie outside it, such as a running average's."""
        inside = self.values.untyped_storage().data_ptr()
        state = [tensor for tensor in self.module.state_dict().values() if tensor.is_floating_point()]
        return [self.values, *(tensor for tensor in state if tensor.untyped_storage().data_ptr() != inside)]

    def drop_gradients(self) -> None:
        if type(self.module).zero_grad is not nn.Module.zero_grad:  # it has more to clear, as Opacus's does
            self.module.zero_grad()
        for parameter in self.parameters:
            parameter.grad = None

    def reclaim(self) -> None:
        """Takes back into the vector each tensor that the model has replaced, as `self.mean = ...` or
        `self.weight.data = ...` do. Call it before the vector is read.
        """
        for name, table, key, tensor, view in self._slots:
            current = table[key]
            if current is tensor and current.data_ptr() == view.data_ptr() and current.shape == view.shape:
                continue
            if current is not tensor and isinstance(tensor, nn.Parameter):
                raise InputError(
                    f"model: it replaces the parameter `{name}` while it runs, and no optimizer would train the "
                    "new one; assign to its `.data` instead"
                )
            if current is None or current.shape != view.shape:
                raise InputError(
                    f"model: `{name}` changes its shape while it runs, so nodes cannot average it; "
                    "give it its full shape at first, or register it with persistent=False"
                )
            tensor.data = view.copy_(current.detach().clone())
            table[key] = tensor
        for name, parameter in self._frozen.items():
            if parameter.requires_grad:
                raise InputError(
                    f"model: `{name}` is unfrozen during the run, but only what is trainable at first is trained "
                    "and exchanged; build it trainable, and freeze it in `forward` for as long as you like"
                )

    def state_dict(self) -> dict[str, Tensor]:
        """In the types that the model was built with. It shares the model's memory where it can."""
        state = self.module.state_dict()
        return {name: state[name].to(self._dtypes[name]) for name in state}

    def _owner(self, name: str) -> nn.Module:
        return self.module.get_submodule(name.rpartition(".")[0])


def _hosts(tensors: dict[str, Tensor]) -> dict[str, str]:
    """For each tensor that lies in another one's memory, as `nn.Parameter(weight.t())` does, that other one."""
    by_storage = defaultdict(list)
    for name, tensor in tensors.items():
        if tensor.numel() and not tensor.is_meta:
            by_storage[tensor.untyped_storage().data_ptr()].append(name)
    hosts = {}
    for names in by_storage.values():
        whole: dict[str, range] = {}
        for name in sorted(
            names, key=lambda name: (-tensors[name].numel(), not tensors[name].is_contiguous())
        ):
            span = _span(tensors[name])
            host = next((other for other, its in whole.items() if span[0] in its and span[-1] in its), None)
            if host and tensors[host].is_contiguous():
                hosts[name] = host
            else:
                whole[name] = span
    return hosts


def _span(tensor: Tensor) -> range:
    """The places in its storage from its first entry to its last."""
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    first = int(tensor.storage_offset())
    return range(first, first + reach + 1)
