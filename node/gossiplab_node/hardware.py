"""Chooses a worker's device and precision, and describes them for the record."""

import ctypes
import os
import platform
from importlib.metadata import version
from typing import Any

import psutil
import torch
from torch import nn

from gossiplab_node.config.train import TrainConfig
from gossiplab_node.errors import InputError

# With fewer convolutions than this, casting to bf16 and back costs more than it saves.
_DEEP = 5
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # of malloc.h


def claim_device(config: TrainConfig, worker: int) -> torch.device:
    """Sets this process up to train. Workers take the GPUs in turn."""
    torch.set_num_threads(config.threads)
    _keep_freed_memory()
    if config.device == "cpu" or not torch.cuda.is_available():
        if config.device == "cuda":
            raise InputError("train.device: it is `cuda`, but torch finds no GPU here")
        return torch.device("cpu")
    if config.deterministic:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.benchmark = not config.deterministic
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32
    device = torch.device("cuda", worker % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def _keep_freed_memory() -> None:
    """By default glibc hands each step's activations back to the kernel, and the next step faults them in."""
    _set_malloc(_TRIM_THRESHOLD, 256 << 20)
    _set_malloc(_MMAP_THRESHOLD, 32 << 20)


def share_one_heap() -> None:
    """Call it before any thread starts. Otherwise each of gRPC's keeps its own peak of freed frames."""
    _set_malloc(_ARENA_MAX, 1)


def _set_malloc(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)


def uses_bf16(config: TrainConfig, model: nn.Module, device: torch.device) -> bool:
    if config.precision != "auto":
        return config.precision == "bf16"
    if sum(isinstance(module, nn.Conv2d) for module in model.modules()) < _DEEP:
        return False
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def describe(device: torch.device) -> dict[str, Any]:
    return {
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "numpy", "grpcio")},
        },
        "hardware": {
            "platform": platform.platform(),
            "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.machine()),
            "cores": os.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
            "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        },
    }
