"""Nearest-neighbour search over the rows of one array."""

from typing import Any

import numpy as np

from keysieve.arrays import Array
from keysieve.errors import KeysieveError
from keysieve.neighbors.rows import checked_count, checked_rows
from keysieve.neighbors.table import NOTHING, Table, split_keys
from keysieve.parallel import parallel_map, thread_count

FEWEST_ROWS_FOR_CELLS = 8000
"""Below this, choosing cells costs about as much as it saves."""
BATCH_ROWS = 4096
SMALLEST_TASK = 2**27
"""Products of two values that are worth handing to a thread: about a millisecond."""
WIDEST_BYTES = 2**15
"""Longer rows of uint8 could overflow a 32-bit distance, so they are searched as floats."""


class NeighborIndex:
    """Finds the rows of `base` (M, D) nearest to each query. The index keeps its own copy.

    `metric` is "l2", for uint8 or real numbers (searched as float32), or "hamming", for bits
    packed in uint8. With `exact=False` a large base is clustered into cells, and each query sees
    only its nearest cells; that finds about 98% of the true neighbours among SIFT words. `seed`
    fixes the cells. Results never depend on the processor's tile, the threads or the batching,
    and any number of threads may search at once.
    """

    def __init__(self, base: Array, exact: bool = True, *, metric: str = "l2", seed: int = 0):
        self.metric = metric
        self._base = checked_rows(base, "base", metric).copy()
        self._labels = np.zeros(len(self._base), np.uint8)
        self._centres: NeighborIndex | None = None
        self._tables: dict[str, Table] = {}
        if not exact and len(self) >= FEWEST_ROWS_FOR_CELLS:
            self._make_cells(seed)

    def __len__(self) -> int:
        return len(self._base)

    def __getstate__(self) -> dict[str, Any]:
        # Tables suit one kind of processor, and are quick to make again.
        return self.__dict__ | {"_tables": {}}

    def search(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Return int32 indices and float32 distances, both (N, min(k, M)), for `queries` (N, D).

        Distances are squared, or counts of differing bits. The nearest row comes first, and
        of two at one distance, the lower index.
        """
        rows, k = checked_rows(queries, "queries", self.metric), min(checked_count(k), len(self))
        indices = np.empty((len(rows), k), np.int32)
        distances = np.empty((len(rows), k), np.float32)
        if not indices.size:
            return indices, distances
        if rows.shape[1] != self._base.shape[1]:
            raise KeysieveError(
                f"The queries have {rows.shape[1]} columns and the base has {self._base.shape[1]}. "
                "Describe both with the same detector."
            )
        too_wide = self.metric == "l2" and rows.shape[1] > WIDEST_BYTES
        dtype = "uint8" if rows.dtype == self._base.dtype == np.uint8 and not too_wide else "float32"
        table = self._table(dtype)

        def search_batch(batch: slice) -> None:
            keys = self._nearest(table, rows[batch].astype(dtype, copy=False), k)
            indices[batch], distances[batch] = split_keys(keys)

        batches = self._batches(len(rows))
        list((parallel_map if len(batches) > 1 else map)(search_batch, batches))
        return indices, distances

    def _make_cells(self, seed: int) -> None:
        from keysieve.neighbors.clustering import kmeans  # It searches with this class.

        cells = 32 * round(CELLS * len(self) ** 0.5 / 32)
        sample = np.random.default_rng(seed).permutation(len(self))[: 48 * cells]
        centres = kmeans(self._base[sample], cells, metric=self.metric, seed=seed, rounds=6)
        self._centres = NeighborIndex(centres, metric=self.metric)
        self._labels = self._centres.search(self._base, 1)[0][:, 0]

    def _table(self, dtype: str) -> Table:
        # Two threads may both make the table; they make the same one.
        if dtype not in self._tables:
            base, cells = self._base.astype(dtype, copy=False), len(self._centres or [0])
            self._tables[dtype] = Table(base, self.metric, self._labels, cells)
        return self._tables[dtype]

    def _batches(self, count: int) -> list[slice]:
        """Cut `count` queries into equal batches, as many for each thread."""
        threads = min(thread_count(), count * self._base.size // SMALLEST_TASK + 1)
        size = -(-count // (threads * -(-count // (threads * BATCH_ROWS))))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _nearest(self, table: Table, rows: Array, k: int) -> Array:
        if self._centres is None:
            return table.nearest(rows, k)
        probes = self._centres._nearest_cells(rows, k)
        keys = table.nearest(rows, k, probes)
        short = keys[:, -1] == NOTHING
        if short.any():
            keys[short] = table.nearest(rows[short], k)
        return keys

    def _nearest_cells(self, rows: Array, k: int) -> Array:
        probes = PROBES or round(20 * k**0.2)
        return split_keys(self._table(rows.dtype.name).nearest(rows, min(probes, len(self))))[0]


CELLS, PROBES = 1.6, 0
