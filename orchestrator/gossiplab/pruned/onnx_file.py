"""Writes a model as ONNX, and checks in onnxruntime that it gives the same outputs."""

import logging
import os
import warnings
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from gossiplab_node.errors import InputError, RunError
from gossiplab_node.pruning.compact import Blueprint

TOLERANCE = 1e-3
"""Of the largest output. Folding BatchNorm into the convolutions changes the last bits."""


def require_onnx() -> None:
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise InputError(f"ONNX needs {', '.join(missing)}: pip install 'gossiplab[onnx]'")


def to_onnx(model: nn.Module, inputs: Tensor, blueprint: Blueprint) -> tuple[bytes, float]:
    """The file, which takes batches of any size, and the largest difference of its outputs on `inputs`.

    It takes over the model: tracing may leave stand-ins in the attributes that the model's hooks assign.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the import would report to its maker
    import onnxruntime

    model, inputs = model.cpu().eval(), inputs.cpu().contiguous()
    with torch.no_grad():
        checks = [(batch, model(batch.clone())) for batch in (inputs, inputs[:1])]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                model,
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
    difference = 0.0
    for batch, wanted in checks:
        error_now = float(
            (torch.from_numpy(session.run(None, {"inputs": batch.numpy()})[0]) - wanted).abs().max()
        )
        if not error_now <= TOLERANCE * max(1, float(wanted.abs().max())):
            raise RunError(
                f"in onnxruntime the model's outputs differ by {error_now:.3g}, so no file was written"
            )
        difference = max(difference, error_now)
    return content, difference
