"""A model whose tensors are views of one flat float32 vector, which algorithms read and write in place.

The vector holds the trainable parameters (a tied one once) and then the float buffers. Frozen parameters and
integer buffers stay outside it, so they are never sent or averaged.
"""

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError


class FlatModel:
    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._dtypes = {name: tensor.dtype for name, tensor in module.state_dict().items()}
        self.module = module.to(device).float()
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise InputError("model: it has no trainable parameter")
        buffers = {
            name: buffer
            for name, buffer in module.named_buffers()
            if buffer.is_floating_point() and name in self._dtypes
        }
        tensors = [*self.parameters, *buffers.values()]
        self.values = torch.cat([tensor.detach().reshape(-1) for tensor in tensors])
        self.weights = self.values[: sum(parameter.numel() for parameter in self.parameters)]
        for tensor, view in zip(tensors, self.values.split([t.numel() for t in tensors]), strict=True):
            tensor.data = view.view(tensor.shape)
        self._buffers = [
            (module.get_submodule(name.rpartition(".")[0]), name.rpartition(".")[2], buffer)
            for name, buffer in buffers.items()
        ]

    def reclaim_buffers(self) -> None:
        """Takes back into the vector each buffer that a forward pass replaced (`self.mean = ...`)."""
        for owner, name, view in self._buffers:
            if (current := getattr(owner, name)) is not view:
                setattr(owner, name, view.copy_(current.detach()))

    def state_dict(self) -> dict[str, Tensor]:
        """In the types that the model was built with. It shares the model's memory where it can."""
        state = self.module.state_dict()
        return {name: state[name].to(self._dtypes[name]) for name in state}
