"""Makes the model of a cell from a trained one, and measures it. Studies and commands all go through here."""

import copy
import hashlib

import torch
from torch import Tensor, nn

from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.data.prepared import Description
from gossiplab_node.plugins import is_plugin
from gossiplab_node.pruning import costs, latency
from gossiplab_node.pruning.compact import Blueprint, pack_model, unpack_model
from gossiplab_node.pruning.finetuning import Federation, finetune
from gossiplab_node.pruning.masks import prunable_weights
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.pruning.recalibration import recalibrate
from gossiplab_node.seeds import derive_seed
from gossiplab_node.training.evaluation import evaluate
from gossiplab_node.training.task import Task
from gossiplab_node.training.tensorfile import octets


class Bench:
    def __init__(self, task: Task, data: Description, config: PruningConfig) -> None:
        self.task, self._data, self._config = task, data, config
        inputs, _ = next(task.dataset.evaluation("test", latency.BATCH))
        self._batch = self._laid_out(inputs[torch.arange(latency.BATCH) % len(inputs)])
        self._measured: dict[bytes, dict[str, float]] = {}

    def pruner(self, trained: nn.Module, strategy: str, node: int) -> Pruner:
        seed = derive_seed(self.task.experiment.seed, "random pruning", node)
        return Pruner(copy.deepcopy(trained), self._batch[:1], strategy, self._config, seed)

    async def make(self, trained: nn.Module, cell: Cell, node: int, federation: Federation) -> Pruner:
        """Holds the cell's model, which is a copy. Only `finetune` involves the federation."""
        pruner, share = self.pruner(trained, cell.strategy, node), cell.percent / 100
        if cell.recovery == "finetune":
            await finetune(pruner, share, trained, self._config.finetune, self.task, node, federation)
            return pruner
        if share:
            pruner.apply(pruner.select(share))
        if cell.recovery == "recalibrate":
            recalibrate(pruner.model, self.task, node, self._config.calibration)
        return pruner

    def pack(self, pruner: Pruner, int8: bool = False) -> bytes:
        return pack_model(
            pruner.model, Blueprint.of(self.task.experiment.model, self._data, pruner.widths), int8
        )

    def measure(self, pruner: Pruner, trained: nn.Module) -> dict[str, float]:
        """All but the times. After an exact average the nodes hold one model, which is measured once."""
        digest = hashlib.sha256(repr(pruner.widths).encode())  # which the file names
        for tensor in pruner.model.state_dict().values():
            digest.update(octets(tensor).data)
        if (key := digest.digest()) not in self._measured:
            self._measured[key] = self._measure(pruner, trained)
        return self._measured[key]

    def _measure(self, pruner: Pruner, trained: nn.Module) -> dict[str, float]:
        model, sample = pruner.model, self._batch[:1]
        figures = evaluate(model, self.task)
        model.eval()
        left = sum(int(weight.count_nonzero()) for weight in prunable_weights(model))
        figures |= {
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "nonzero": sum(int(parameter.count_nonzero()) for parameter in model.parameters()),
            "sparsity": 1 - left / sum(weight.numel() for weight in prunable_weights(trained)),
            "macs": costs.multiply_accumulates(model, sample),
            "memory_bytes": costs.peak_memory(model, sample),
            "batch_memory_bytes": costs.peak_memory(model, self._batch),
            "dense_bytes": sum(tensor.nbytes for tensor in model.state_dict().values()),
            "file_bytes": len(self.pack(pruner)),
        }
        if self._config.int8:
            content, rounded = self.pack(pruner, int8=True), copy.deepcopy(model)
            rounded.load_state_dict(unpack_model(content)[1])
            figures["int8_file_bytes"] = len(content)
            scores = evaluate(rounded, self.task)
            figures |= {f"int8_{key}": scores[key] for key in ("accuracy", "val_accuracy") if key in scores}
        return figures

    def for_timing(self, model: nn.Module) -> nn.Module:
        """A copy in the faster layout, which a user's own `forward` may not be able to take."""
        model = copy.deepcopy(model).eval()
        for parameter in model.parameters():
            parameter.data = self._laid_out(parameter.data)
        return model

    def time(self, model: nn.Module, reference: nn.Module) -> dict[str, float]:
        """Both come from `for_timing`."""
        figures: dict[str, float] = {}
        for prefix, inputs in ("", self._batch[:1]), ("batch_", self._batch):
            milliseconds, speedup = latency.compare(model, reference, inputs)
            figures |= {f"{prefix}latency_ms": round(milliseconds, 6), f"{prefix}speedup": round(speedup, 4)}
        return figures

    def _laid_out(self, tensor: Tensor) -> Tensor:
        if tensor.dim() != 4 or is_plugin(self.task.experiment.model.name):
            return tensor
        return tensor.contiguous(memory_format=torch.channels_last)
