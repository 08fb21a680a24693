"""The compiled square roots of 8-bit descriptors."""

import numpy as np

from keysieve.compute.compiling import compiled
from keysieve.core.arrays import Array


@compiled(error_model="numpy")
def byte_roots(descriptors: Array) -> Array:
    """round(512 sqrt(x / sum x)) for each row x of uint8 `descriptors` (N, D), at most 255."""
    roots = np.empty(descriptors.shape, np.uint8)
    for row in range(len(descriptors)):
        total = np.uint32(0)
        for column in range(descriptors.shape[1]):
            total = np.uint32(total + descriptors[row, column])
        scale = np.float32(512 * 512) / np.float32(max(int(total), 1))
        for column in range(descriptors.shape[1]):
            root = np.rint(np.sqrt(np.float32(descriptors[row, column]) * scale))
            roots[row, column] = np.uint8(min(root, np.float32(255)))
    return roots
