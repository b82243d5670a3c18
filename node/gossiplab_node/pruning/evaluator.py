"""Makes the model of a cell from a trained one, and measures it. Studies and commands all go through here.

A model is never copied as an object, since its hooks and closures would go on serving the original. Each is built
anew and given a state dict, as `load_model` does it.
"""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor, nn

from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.contract.prepared import Description
from gossiplab_node.pruning import channels, costs, latency
from gossiplab_node.pruning.compact import Blueprint, pack_model, unpack_model
from gossiplab_node.pruning.finetuning import Federation, finetune
from gossiplab_node.pruning.pruner import Pruner
from gossiplab_node.pruning.recalibration import recalibrate
from gossiplab_node.pruning.survey import survey
from gossiplab_node.seeds import derive_seed
from gossiplab_node.state.tensorfile import octets
from gossiplab_node.tasks.evaluation import evaluate
from gossiplab_node.tasks.task import Task


class Evaluator:
    """Makes and measures the cells of one experiment."""

    def __init__(self, task: Task, data: Description, config: PruningConfig) -> None:
        self.task, self.config = task, config
        self.unpruned = Blueprint.of(task.experiment, data, task.has_own_model)
        inputs, _ = next(task.dataset.evaluation("test", latency.BATCH))
        self._batch = self._laid_out(task.model_input(inputs[torch.arange(latency.BATCH) % len(inputs)]))
        self._measured: dict[bytes, dict[str, float]] = {}

    def build(self, state: Mapping[str, Tensor], blueprint: Blueprint) -> nn.Module:
        """A new model of the blueprint's widths, which shares nothing with the one whose state it gets."""
        model = self._new_model()
        channels.narrow(model, self._batch[:1], blueprint.widths, blueprint.auxiliary)
        model.load_state_dict(state)
        return model

    @cached_property
    def layout(self) -> channels.Layout:
        """What `slim` can remove. The zoo's models can lose channels from every group."""
        if self.task.has_own_model:
            return survey(self._new_model, self._batch[:4])
        return channels.find_layout(self._new_model(), self._batch[:1])

    async def make(
        self, trained: nn.Module, cell: Cell, node: int, federation: Federation, brief: bool = False
    ) -> Pruner:
        """Returns a pruner that holds the cell's model, a new one. With `brief`, a recovery takes one step."""
        seed, share = derive_seed(self.task.experiment.seed, "random pruning", node), cell.percent / 100
        model = self.build(trained.state_dict(), self.unpruned)
        layout = self.layout if cell.strategy == "slim" else channels.Layout()
        pruner = Pruner(model, self._batch[:1], cell.strategy, self.config, seed, layout)
        if cell.recovery == "finetune":
            config = self.config.finetune
            if brief:
                config = config.model_copy(update={"steps": 1, "epochs": None, "stages": 1})
            teacher = self.build(trained.state_dict(), self.unpruned) if config.distill else trained
            await finetune(pruner, share, teacher, config, self.task, node, federation)
            return pruner
        if share:
            pruner.apply(pruner.select(share))
        if cell.recovery == "recalibrate":
            recalibrate(model, self.task, node, 1 if brief else self.config.calibration)
        return pruner

    def blueprint(self, pruner: Pruner) -> Blueprint:
        shape = {"widths": tuple(pruner.widths), "auxiliary": pruner.layout.auxiliary}
        return self.unpruned.model_copy(update=shape)

    def pack(self, pruner: Pruner, int8: bool = False) -> bytes:
        return pack_model(pruner.model, self.blueprint(pruner), int8)

    def measure(self, pruner: Pruner) -> dict[str, float]:
        """Gives the cell's figures, except its latencies. Nodes that hold the same model share a measurement."""
        digest = hashlib.sha256(repr(pruner.widths).encode())  # the widths add to the size of the file
        for tensor in pruner.model.state_dict().values():
            digest.update(octets(tensor).data)
        key = digest.digest()
        if key not in self._measured:
            self._measured[key] = self._measure(pruner)
        return self._measured[key]

    def costs(self, model: nn.Module) -> dict[str, float]:
        """The figures that depend on the model's shape alone."""
        return {
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "macs": costs.multiply_accumulates(model, self._batch[:1]),
            "memory_bytes": costs.peak_memory(model, self._batch[:1]),
            "batch_memory_bytes": costs.peak_memory(model, self._batch),
            "dense_bytes": sum(tensor.nbytes for tensor in model.state_dict().values()),
        }

    def _measure(self, pruner: Pruner) -> dict[str, float]:
        """Measures a new model with the cell's state, since that is all that a file holds."""
        model = self.build(pruner.model.state_dict(), self.blueprint(pruner))
        figures = evaluate(model, self.task) | self.costs(model)
        figures |= {
            "nonzero": sum(int(parameter.count_nonzero()) for parameter in model.parameters()),
            "sparsity": pruner.share_gone(model),
            "file_bytes": len(self.pack(pruner)),
        }
        if self.config.int8:
            content = self.pack(pruner, int8=True)
            blueprint, state = unpack_model(content)
            figures["int8_file_bytes"] = len(content)
            scores = evaluate(self.build(state, blueprint), self.task)
            columns = self.task.objective.column, self.task.objective.validation_column
            figures |= {f"int8_{column}": scores[column] for column in columns if column in scores}
        return figures

    def for_timing(self, model: nn.Module, blueprint: Blueprint) -> nn.Module:
        """A new model like this one, in the faster layout unless a user's own `forward` would have to take that."""
        model = self.build(model.state_dict(), blueprint).eval()
        for parameter in model.parameters():
            parameter.data = self._laid_out(parameter.data)
        return model

    def time(self, model: nn.Module, reference: nn.Module) -> dict[str, float]:
        """Gives the model's latencies and its speed-ups over the reference. Both must come from `for_timing`."""
        figures: dict[str, float] = {}
        for prefix, inputs in ("", self._batch[:1]), ("batch_", self._batch):
            milliseconds, speedup = latency.compare(model, reference, inputs)
            figures |= {f"{prefix}latency_ms": round(milliseconds, 6), f"{prefix}speedup": round(speedup, 4)}
        return figures

    def _new_model(self) -> nn.Module:
        return self.task.initial_model().float()

    def _laid_out(self, tensor: Tensor) -> Tensor:
        if tensor.dim() != 4 or self.task.has_own_model:
            return tensor
        return tensor.contiguous(memory_format=torch.channels_last)
