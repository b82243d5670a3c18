"""Seeds the process-wide random generators, from which a user's code may draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def seed_others(seed: int) -> None:
    """Seeds Python's and NumPy's generators. Our own code draws from neither."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the generators of the CPU, and afterwards leaves them as they were."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        seed_torch(seed, torch.device("cpu"))
        seed_others(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
