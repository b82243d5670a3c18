"""A worker's view of a prepared data set: training batches for its nodes, and batches for evaluation."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gossiplab_node.config.data import DataConfig
from gossiplab_node.contract.prepared import ARRAYS, Description, map_array
from gossiplab_node.contract.split import Split
from gossiplab_node.seeds import derive_seed
from gossiplab_node.tasks.augment import crop_and_flip
from gossiplab_node.tasks.transforms import transform

Part = Literal["test", "validation", "train"]

TRAIN_SAMPLE = 10_000
"""The most training samples on which a training loss is evaluated."""

_KEPT_BYTES = 64 << 20
"""A part of the training set up to this size is kept ready from one evaluation to the next."""


class Dataset:
    """On the CPU, the arrays stay in pages that all workers share. A GPU gets one copy, pixels as uint8."""

    def __init__(self, folder: Path, config: DataConfig, nodes: int, seed: int, device: torch.device) -> None:
        description = Description.read(folder)
        self.split = Split.make(folder, config, nodes, seed)
        self.input_shape = description.input_shape
        self.classes = description.classes
        self.input_type = description.input_type
        self.exact_in_float32 = description.exact_in_float32
        self._seed, self._device = seed, device
        self._has_images = description.has_images
        self._augments = config.augments
        self._transforms = config.partition.name == "transforms"
        self._inputs, self._labels, test_inputs, test_labels = (
            torch.from_numpy(map_array(folder, name)).to(device) for name in ARRAYS
        )
        self._affine = (
            [torch.from_numpy(a).to(device) for a in description.affine()] if description.mean else []
        )
        self._ready = {"test": (self._as_model_input(test_inputs), test_labels)}
        self._orders: dict[int, tuple[int, Tensor]] = {}

    def batch(self, node: int, step: int, size: int) -> tuple[Tensor, Tensor]:
        """The inputs and int64 labels of `node` at `step` (from 0).

        The inputs are of `input_type`, except that transformed images are always float32.

        Which samples they are depends on the seed and the arguments alone. Each pass over a shard has its own
        order. Its last batch is the last `size` samples of that order, so all batches have one size and no
        sample is left out. Augmentation draws from torch's global generator for the device.
        """
        order, span = self._locate(node, step, size)
        inputs, labels = self._gather(order[span], augment=self._augments)
        return transform(inputs.float(), node) if self._transforms else inputs, labels

    def batch_arrays(self, node: int, step: int, size: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """The same batch in NumPy, whose calls cost less, with its inputs as float32. For a CPU only."""
        if self._augments or self._transforms:
            images, classes = self.batch(node, step, size)
            return images.float().numpy(), classes.numpy()
        order, span = self._locate(node, step, size)
        indices = order.numpy()[span]
        stored, labels, *affine = self._arrays
        inputs = stored.take(indices, 0).astype(np.float32, copy=False)
        if affine:
            inputs *= affine[0]
            inputs += affine[1]
        return inputs.transpose(0, 3, 1, 2) if self._has_images else inputs, labels.take(indices)

    def evaluation(self, part: Part, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`part` in batches, neither augmented nor transformed. The caller must not write to them.

        `train` is one fixed sample of what the nodes train on. An empty `validation` gives no batch.
        """
        if part not in self._ready:
            indices = self._train_sample if part == "train" else self._validation
            if not len(indices):
                return
            if len(indices) * self._ready["test"][0][0].nbytes > _KEPT_BYTES:
                yield from map(self._gather, indices.split(size))
                return
            with torch.inference_mode(False):
                self._ready[part] = self._gather(indices)
        inputs, labels = self._ready[part]
        yield from zip(inputs.split(size), labels.split(size), strict=True)

    def size(self, part: Part) -> int:
        if part == "test":
            return len(self._ready[part][1])
        return len(self._train_sample if part == "train" else self._validation)

    def _locate(self, node: int, step: int, size: int) -> tuple[Tensor, slice]:
        """The order of the current pass over the shard, and the batch's place in it."""
        samples = len(self.split.shards[node])
        epoch, position = divmod(step, -(-samples // size))
        end = min((position + 1) * size, samples)
        known = self._orders.get(node)
        if known is None or known[0] != epoch:
            random = np.random.default_rng(derive_seed(self._seed, "batches", node, epoch))
            order = torch.from_numpy(random.permutation(self.split.shards[node]))
            known = self._orders[node] = epoch, order.to(self._device, non_blocking=True)
        return known[1], slice(max(end - size, 0), end)

    def _gather(self, indices: Tensor, augment: bool = False) -> tuple[Tensor, Tensor]:
        inputs = self._inputs.index_select(0, indices)
        if augment:
            inputs = crop_and_flip(inputs)
        if self._affine:
            scale, shift = self._affine
            inputs = inputs.float().mul_(scale).add_(shift)
        return self._as_model_input(inputs), self._labels.index_select(0, indices)

    def _as_model_input(self, stored: Tensor) -> Tensor:
        return stored.permute(0, 3, 1, 2) if self._has_images else stored

    @cached_property
    def _arrays(self) -> list[NDArray[Any]]:
        """With one channel, the scale and shift are plain numbers, which NumPy applies faster."""
        affine = [term.flatten()[0] if self.input_shape[0] == 1 else term for term in self._affine]
        return [tensor.numpy() for tensor in (self._inputs, self._labels, *affine)]

    @cached_property
    def _validation(self) -> Tensor:
        return torch.from_numpy(self.split.validation).to(self._device)

    @cached_property
    def _train_sample(self) -> Tensor:
        trained_on = np.delete(np.arange(len(self._labels)), self.split.validation)
        chosen = np.random.default_rng(derive_seed(self._seed, "train sample")).permutation(trained_on)
        return torch.from_numpy(np.sort(chosen[:TRAIN_SAMPLE])).to(self._device)
