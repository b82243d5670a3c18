"""Tells a lack of memory from a model's own faults. Torch raises a RuntimeError for both."""

import torch


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)
