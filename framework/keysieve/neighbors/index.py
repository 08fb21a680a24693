"""Nearest-neighbour search over the rows of one array."""

import numpy as np

from keysieve.arrays import Array
from keysieve.neighbors.rows import checked_count, checked_rows


class NeighborIndex:
    """Finds the rows of `base` (M, D) nearest to each query."""

    def __init__(self, base: Array, exact: bool = True, *, metric: str = "l2", seed: int = 0):
        self.metric = metric
        self._base = self._floats(checked_rows(base, "base", metric))

    def _floats(self, rows: Array) -> Array:
        return (np.unpackbits(rows, axis=1) if self.metric == "hamming" else rows).astype("f4")

    def search(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Return int32 indices and float32 squared distances, both (N, min(k, M))."""
        rows = self._floats(checked_rows(queries, "queries", self.metric))
        k = min(checked_count(k), len(self._base))
        indices, distances = np.empty((len(rows), k), "i4"), np.empty((len(rows), k), "f4")
        norms = (self._base**2).sum(1)
        for start in range(0, len(rows) if k else 0, 256):
            part = rows[start : start + 256]
            table = np.maximum(norms - 2 * part @ self._base.T + (part**2).sum(1)[:, None], 0)
            for row, line in enumerate(table, start):
                near = np.flatnonzero(line <= np.partition(line, k - 1)[k - 1])
                indices[row] = near[np.argsort(line[near], kind="stable")[:k]]
                distances[row] = line[indices[row]]
        return indices, distances
