"""Saves nested state in one safetensors file: tensors as tensors, and the rest as JSON. Nothing is pickled."""

import errno
import json
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

from gossiplab_node.errors import RunError
from gossiplab_node.state.tensorfile import checksum_of, write_tensors


def save_state(path: Path, state: Any) -> int:
    """Returns the file's checksum."""
    tensors, structure = take_apart(state)
    return write_tensors(path, tensors, {"structure": structure})


def take_apart(state: Any) -> tuple[dict[str, Tensor], str]:
    """The state's tensors, and all else as JSON. Raises RunError if it holds anything more."""
    tensors: dict[str, Tensor] = {}

    def pack(value: Any) -> Any:
        match value:
            case Tensor():
                tensors[str(len(tensors))] = value
                return {"tensor": str(len(tensors) - 1)}
            case dict():
                return {"dict": [[pack(key), pack(item)] for key, item in value.items()]}
            case tuple():
                return {"tuple": [pack(item) for item in value]}
            case list():
                return [pack(item) for item in value]
            case None | str() | int() | float():
                return value
        raise RunError(f"a checkpoint holds tensors, numbers and text, and cannot hold a {type(value)}")

    return tensors, json.dumps(pack(state))


def is_intact(path: Path, checksum: int) -> bool:
    try:
        return checksum_of(path) == checksum
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO):
            return False
        raise


def load_state(path: Path, device: torch.device) -> Any:
    with safetensors.safe_open(path, "pt") as file:

        def unpack(value: Any) -> Any:
            match value:
                case {"tensor": name}:
                    return file.get_tensor(name).to(device, copy=True)
                case {"dict": items}:
                    return {unpack(key): unpack(item) for key, item in items}
                case {"tuple": items}:
                    return tuple(map(unpack, items))
                case list():
                    return list(map(unpack, value))
            return value

        return unpack(json.loads(file.metadata()["structure"]))
