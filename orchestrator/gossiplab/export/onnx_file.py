"""Writes a model as ONNX, and checks in onnxruntime that it gives the same outputs."""

import logging
import os
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

from gossiplab_node.errors import InputError, RunError
from gossiplab_node.pruning.compact import Blueprint

TOLERANCE = 1e-3
"""The allowed difference, as a share of the largest output. Folding BatchNorm away changes the last bits."""


def require_onnx() -> None:
    missing = [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]
    if missing:
        raise InputError(f"ONNX needs {', '.join(missing)}: pip install 'gossiplab[onnx]'")


def to_onnx(model: nn.Module, inputs: Tensor, blueprint: Blueprint) -> tuple[bytes, float]:
    """The file, which takes batches of any size, and the largest difference of its outputs on `inputs`.

    It changes the model, so give it one that is not needed afterwards.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the import would report to its maker
    import onnxruntime

    model, inputs = model.cpu().eval(), inputs.cpu().contiguous()
    with torch.no_grad():
        checks = [(batch, model(batch.clone())) for batch in (inputs, inputs[:1])]
    for layer in list(model.modules()):
        for name in list(getattr(layer, "parametrizations", ())):
            parametrize.remove_parametrizations(layer, name)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _without_data_assignments(model, inputs[:2].clone()),
                (inputs[:2].clone(),),
                input_names=["inputs"],
                output_names=["scores"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise RunError(f"torch cannot export this model as ONNX: {cause}") from None
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props["gossiplab"] = blueprint.model_dump_json()
    content: bytes = program.model_proto.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    for batch, wanted in checks:
        outputs = torch.from_numpy(session.run(None, {"inputs": batch.numpy()})[0])
        gap = float((outputs - wanted).abs().max())
        if not gap <= TOLERANCE * max(1, float(wanted.abs().max())):
            raise RunError(f"in onnxruntime the model's outputs differ by {gap:.3g}, so no file was written")
        differences.append(gap)
    return content, max(differences)


def _without_data_assignments(model: nn.Module, inputs: Tensor) -> nn.Module | torch.export.ExportedProgram:
    """Torch's exporter crashes the process on `weight.data = ...`, which a max-norm constraint has in `forward`.

    Such a model is traced here without the assignment. The calls before the export have made it, and the check
    afterwards fails if it mattered again.
    """
    skipping, own_forward = _SkippingDataAssignments(), model.forward
    with torch.no_grad(), skipping:
        model(inputs.clone())
    if not skipping.has_skipped:
        return model

    def forward(inputs: Tensor) -> Any:
        with skipping:
            return own_forward(inputs)

    model.forward = forward
    try:
        shapes = ({0: torch.export.Dim.DYNAMIC},)
        return torch.export.export(model, (inputs,), dynamic_shapes=shapes, strict=False)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RunError(
            f"torch cannot export this model as ONNX: {cause} "
            "A `forward` that assigns to `.data` must take the batch size from x.size(0), not from len(x)"
        ) from None


class _SkippingDataAssignments(TorchFunctionMode):
    has_skipped = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func == Tensor.data.__set__:  # type: ignore[attr-defined]
            self.has_skipped = True
            return None
        if func == Tensor.data.__get__:  # type: ignore[attr-defined]
            return args[0].detach()
        return func(*args, **kwargs or {})
