"""Makes one cell's model in this process, and writes it as a file. `prune` and `export` both end here."""

import asyncio
import pickle
from pathlib import Path

import safetensors.torch
import torch
from rich.filesize import decimal
from torch import Tensor, nn

from gossiplab.export.onnx_file import require_onnx, to_onnx
from gossiplab.runs.folder import prepare
from gossiplab.runs.study import left_alone_clause
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.pruning import Cell, PruningConfig
from gossiplab_node.contract.prepared import Description
from gossiplab_node.errors import InputError, is_out_of_memory
from gossiplab_node.files import write_atomically
from gossiplab_node.hardware import claim_device
from gossiplab_node.pruning.compact import SUFFIX, pack_model, read_model, unpack_model
from gossiplab_node.pruning.evaluator import Evaluator
from gossiplab_node.pruning.finetuning import Federation
from gossiplab_node.tasks import build_task
from gossiplab_node.tasks.evaluation import evaluate

CHECKED_SAMPLES = 64


def check_target(out: Path, int8: bool, force: bool) -> None:
    """Refuses an output file that could not be written as asked, before any work is done."""
    if out.suffix.lower() not in (SUFFIX, ".onnx"):
        raise InputError(f"{out} must end in {SUFFIX} or .onnx, which decides its format")
    if out.is_dir() or (out.exists() and not force):
        raise InputError(f"{out} exists; choose another --out{'' if out.is_dir() else ', or add --force'}")
    if out.suffix.lower() == ".onnx":
        if int8:
            raise InputError(f"--int8 is for {SUFFIX} files, and {out} is ONNX")
        require_onnx()


class Exporter:
    """Holds a `model`, which begins as the experiment's initial one."""

    def __init__(self, experiment: Experiment, node: int) -> None:
        if node >= experiment.nodes:
            raise InputError(f"there is no node {node}: they count from 0 to {experiment.nodes - 1}")
        data, train = prepare(experiment), experiment.train
        if train.device == "cuda":  # a model that was trained on a GPU can be exported without one
            train = train.model_copy(update={"device": "auto"})
        self._node, self._task = node, build_task(experiment, data, claim_device(train, 0))
        self._evaluator = Evaluator(self._task, Description.read(data), experiment.pruning or PruningConfig())
        self._blueprint = self._evaluator.unpruned
        self.model: nn.Module = self._task.initial_model().float()
        self._pruned = ""

    def load_trained(self, path: Path) -> None:
        self._fill(path, _read_weights(path))

    def load_compact(self, path: Path) -> None:
        self._blueprint, state = read_model(path)
        self._fill(path, state)

    def prune(self, cell: Cell) -> None:
        """Replaces the model with the cell's. The recovery `finetune` trains on this node's data alone."""
        pruner = asyncio.run(self._evaluator.make(self.model, cell, self._node, Federation()))
        self.model, self._blueprint = pruner.model, self._evaluator.blueprint(pruner)
        if cell.percent:
            self._pruned = f", {pruner.share_gone(self.model):.0%} of weights gone"
            self._pruned += left_alone_clause(pruner.left_alone())

    def describe(self) -> str:
        return self._describe(self.model.state_dict())

    def write(self, out: Path, int8: bool) -> str:
        """Writes the model in the format of the file's suffix, and returns a line on what the file holds."""
        check, state = "", self.model.state_dict()
        if out.suffix.lower() == ".onnx":
            inputs, _ = next(self._task.dataset.evaluation("test", CHECKED_SAMPLES))
            model = self._evaluator.build(state, self._blueprint)
            content, difference = to_onnx(model, inputs, self._blueprint)
            check = f"; onnxruntime agrees with torch within {difference:.1e}"
        else:
            content = pack_model(self.model, self._blueprint, int8)
            _, state = unpack_model(content)
        write_atomically(out, content, durable=True)
        return f"{decimal(len(content))}, {self._describe(state)}{self._pruned}{check}"

    def _describe(self, state: dict[str, Tensor]) -> str:
        model = self._evaluator.build(state, self._blueprint)
        nonzero = sum(int(parameter.count_nonzero()) for parameter in model.parameters())
        objective = self._task.objective
        score = objective.show(evaluate(model, self._task)[objective.column])
        return f"test {objective.name} {score}, {nonzero:,} non-zero parameters"

    def _fill(self, path: Path, state: dict[str, Tensor]) -> None:
        try:
            self.model = self._evaluator.build(state, self._blueprint)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            cause = str(error).partition("\n")[2].strip()[:300]
            raise InputError(f"{path} does not fit the model {self._blueprint.model}: {cause}") from None


def _read_weights(path: Path) -> dict[str, Tensor]:
    """A safetensors file, or a state dict that `torch.save` wrote. No code in it is run."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if path.suffix.lower() in (".pt", ".pth"):
            state = torch.load(path, map_location="cpu", weights_only=True)
        else:
            state = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError):
        state = None
    if not (isinstance(state, dict) and all(isinstance(tensor, Tensor) for tensor in state.values())):
        raise InputError(f"{path} is not a state dict, as a .safetensors, .pt or .pth file")
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise InputError(f"{path} holds values that are not finite")
    return state
