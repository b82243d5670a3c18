"""Derives every random stream from the experiment's seed.

A stream is named by what it is for, such as `("batches", node, epoch)`. None carries state from one use to
the next, so neither placement nor a restart can change a draw.
"""

import hashlib


def derive_seed(seed: int, *purpose: int | str) -> int:
    """A 63-bit seed that depends on `seed` and `purpose` alone."""
    name = "/".join(map(str, (seed, *purpose)))
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1
