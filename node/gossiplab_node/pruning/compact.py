"""The compact model file: a pruned model in about the room that its non-zero weights need.

    MAGIC, the CRC-32 of all that follows, the header's length, the `Header` as deflated JSON, each tensor

Reading one runs no code from it. It names a model of the zoo, or says that the model is the user's own, who
must then bring the function that builds it.
"""

import math
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import torch
from pydantic import BaseModel, Field, ValidationError
from torch import Tensor, nn

from gossiplab_node.compression.streams import Reader, pack_count
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.model import MODELS, ModelConfig
from gossiplab_node.contract.prepared import Description, InputType
from gossiplab_node.errors import InputError, PeerError, is_out_of_memory
from gossiplab_node.generators import seeded
from gossiplab_node.models import build_model
from gossiplab_node.models.strides import dropping_idle_strides
from gossiplab_node.plugins import is_plugin
from gossiplab_node.pruning import channels, storage, tracing
from gossiplab_node.pruning.weights import weight_matrices
from gossiplab_node.seeds import derive_seed

MAGIC = b"gossiplab model\n"
SUFFIX = ".compact"
FORMAT = 1
MOST_VALUES = 1 << 30
"""A file of a few bytes can describe any number of zeros, so a reader needs a limit."""
_MOST_HEADER_BYTES = 16 << 20

Size = Annotated[int, Field(ge=1, lt=2**31)]
_Inexact = Literal["float64", "float32", "float16", "bfloat16", "complex64"]
Type = Literal[_Inexact, "int64", "int32", "int16", "int8", "uint8", "bool"]


class Blueprint(BaseModel, frozen=True):
    """All that a model is made from, but its weights."""

    model: str
    """A name of the zoo, or else that of the user's function, which is only shown."""
    options: dict[str, Any] = {}
    input_shape: Annotated[tuple[Size, ...], Field(max_length=8)]
    classes: Size
    mean: tuple[float, ...] = ()
    """The model takes (pixel - mean) / std for each channel. Empty if it takes inputs as they are."""
    std: tuple[float, ...] = ()
    widths: tuple[Size, ...] = ()
    """The width of each group of channels, if `slim` has removed any."""
    auxiliary: bool = False
    """Whether those groups take in layers that run only in training."""
    input_type: InputType = "float32"
    class_names: tuple[str, ...] = ()
    """Empty if the data gave only the classes' numbers."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """The seed under which the user's function built the model. It may draw tensors that no state dict holds."""

    @classmethod
    def of(cls, experiment: Experiment, data: Description, has_own_model: bool) -> Self:
        """A model that the task builds by itself goes by the task's name, so that no reader takes it for the zoo's."""
        keys = ("input_shape", "classes", "mean", "std", "input_type", "class_names")
        name, options = experiment.model.name, experiment.model.options
        if experiment.task and has_own_model and not is_plugin(name):
            name, options = experiment.task, {}
        return cls(
            model=Path(name).name,
            options=options,
            seed=derive_seed(experiment.seed, "model") if has_own_model else None,
            **{key: getattr(data, key) for key in keys},
        )


class Stored(BaseModel, frozen=True):
    shape: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], Field(max_length=8)]
    type: Type
    int8: bool = False


class _Versioned(BaseModel, frozen=True):
    format: int


class Header(_Versioned, frozen=True):
    blueprint: Blueprint
    tensors: dict[str, Stored]


def pack_model(model: nn.Module, blueprint: Blueprint, int8: bool = False) -> bytes:
    """The content of the model's file. It is lossless, unless `int8` rounds the weight matrices."""
    rounded = {id(weight.stored) for weight in weight_matrices(model) if int8 and weight.can_be_masked}
    stored, parts = {}, []
    for name, tensor in model.state_dict(keep_vars=True).items():
        type = str(tensor.dtype).removeprefix("torch.")
        if type not in get_args(Type):
            raise InputError(f"model: `{name}` is of type {type}, which a compact file cannot hold")
        is_int8 = id(tensor) in rounded
        stored[name] = Stored.model_validate({"shape": tensor.shape, "type": type, "int8": is_int8})
        parts.append(storage.pack_int8(tensor) if is_int8 else storage.pack_tensor(tensor))
    text = Header(format=FORMAT, blueprint=blueprint, tensors=stored).model_dump_json(exclude_defaults=True)
    header = zlib.compress(text.encode())
    return with_checksum(b"".join([pack_count(len(header)), header, *parts]))


def with_checksum(body: bytes) -> bytes:
    return MAGIC + zlib.crc32(body).to_bytes(4, "little") + body


def unpack_model(content: bytes, most_values: int = MOST_VALUES) -> tuple[Blueprint, dict[str, Tensor]]:
    """The blueprint and the state dict. Raises InputError, whose message goes after the file's name."""
    if not content.startswith(MAGIC):
        raise InputError("is not a compact model file")
    reader = Reader(memoryview(content)[len(MAGIC) :])
    try:
        if int.from_bytes(reader.take(4), "little") != zlib.crc32(reader.rest):
            raise InputError("is damaged or cut short: its checksum does not match")
        text = zlib.decompressobj().decompress(reader.take(reader.count(len(content))), _MOST_HEADER_BYTES)
        format = _Versioned.model_validate_json(text).format
        if format != FORMAT:
            raise InputError(f"has format {format}; this version reads {FORMAT}")
        header = Header.model_validate_json(text)
        shapes = [header.blueprint.input_shape, *(stored.shape for stored in header.tensors.values())]
        _check_size(sum(math.prod(filter(None, shape)) for shape in shapes), most_values)
        state = {}
        for name, stored in header.tensors.items():
            read = storage.read_int8 if stored.int8 else storage.read_tensor
            state[name] = read(reader, stored.shape, getattr(torch, stored.type))
        reader.finish()
    except ValidationError as error:
        raise InputError(f"has a malformed header: {error.errors()[0]['msg']}") from None
    except (PeerError, zlib.error) as error:
        raise InputError(f"is malformed: {error}") from None
    return header.blueprint, state


def read_model(path: Path) -> tuple[Blueprint, dict[str, Tensor]]:
    try:
        return unpack_model(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path} {error}") from None


def load_model(
    path: str | os.PathLike[str],
    build: Callable[..., nn.Module] | None = None,
    most_values: int = MOST_VALUES,
) -> nn.Module:
    """Loads the model in a compact file, on the CPU and ready for inference. No code from the file is run.

    Args:
        path: A file that `gossiplab prune`, `gossiplab export` or a pruning study wrote.
        build: For a model of your own, the function that the experiment named, or one like it if your task built
            the model: `build(input_shape, classes, **options)`. A built-in model needs none.
        most_values: The most values that the file may describe, which bounds the memory that loading it takes.

    Raises:
        InputError: If the file is damaged, is too large, or does not fit the model.

    Example:
        >>> model = load_model("node-0-slim-60-finetune.compact")
        >>> outputs = model(inputs)
    """
    try:
        return _assemble(*unpack_model(Path(path).read_bytes(), most_values), build, most_values)
    except InputError as error:
        raise InputError(f"{path} {error}") from None


def _assemble(
    blueprint: Blueprint, state: dict[str, Tensor], build: Callable[..., nn.Module] | None, most_values: int
) -> nn.Module:
    if build is None and blueprint.model not in MODELS:
        raise InputError(f"holds a model of your own, {blueprint.model}; give load_model that function too")
    # A sample is traced, through layers that are some hundred times as wide.
    _check_size(256 * math.prod(blueprint.input_shape), most_values)
    example = torch.zeros(1, *blueprint.input_shape, dtype=getattr(torch, blueprint.input_type))
    try:
        with seeded(blueprint.seed or 0):
            if build:
                model = build(blueprint.input_shape, blueprint.classes, **blueprint.options).float()
            else:
                model = _from_zoo(blueprint, most_values)
            if any(map(nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
                tracing.forward(model, example, training=False)
        channels.narrow(model, example, blueprint.widths, blueprint.auxiliary)
        model.load_state_dict(state)
        with torch.no_grad(), dropping_idle_strides(model):  # as in training, for the same bits
            model.eval()(example)
        model.load_state_dict(state)  # a user's `forward` may have changed it
    except (RuntimeError, ValueError, TypeError, OverflowError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"does not fit the model {blueprint.model}: {error}") from None
    return model


def _from_zoo(blueprint: Blueprint, most_values: int) -> nn.Module:
    """Builds a built-in model, after a trial without memory has shown that it is not too large."""
    config = ModelConfig(name=blueprint.model, options=blueprint.options)
    with torch.device("meta"):
        outline = build_model(config, blueprint.input_shape, blueprint.classes)
    _check_size(sum(parameter.numel() for parameter in outline.parameters()), most_values)
    return build_model(config, blueprint.input_shape, blueprint.classes)


def _check_size(values: int, most: int) -> None:
    if values > most:
        raise InputError(f"describes {values:,} values, and load_model's `most_values` is {most:,}")
