"""A candidate neighbour as one 64-bit key: the bits of its float32 distance, then its index.

Keys order as their candidates do, ties included, both as integers and as float64 numbers.
"""

import numpy as np

from keysieve.core.arrays import Array

LIFT = 1 << 20
"""Added to the distance's bits. As float64, no key is then subnormal, which some code flushes."""
NOTHING = (0x7F800000 + LIFT) << 32
"""The key of an empty place, at an infinite distance."""
KEYS_PER_STEP = 8
"""Keys are shifted this many at a time, so lists of them are padded to a multiple of it."""


def split_keys(keys: Array) -> tuple[Array, Array]:
    """Turn keys into int32 indices and float32 distances."""
    return keys.astype(np.int32), ((keys >> 32) - LIFT).astype(np.int32).view(np.float32)
