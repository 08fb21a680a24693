"""Nearest-neighbour search over the rows of one array."""

import threading
from typing import Any

import numpy as np

from keysieve.compute.neighbors.keys import NOTHING, split_keys
from keysieve.compute.neighbors.rows import checked_count, checked_rows
from keysieve.compute.neighbors.table import Table
from keysieve.compute.threads import parallel_map, thread_count
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError

BATCH_ROWS = 4096
SMALLEST_TASK = 2**27
"""Products of two values that are worth handing to a thread: about a millisecond."""
WIDEST_BYTES = 2**15
"""Longer rows of uint8 could overflow a 32-bit distance, so they are searched as floats."""


class NeighborIndex:
    """Finds the rows of `base` (M, D) nearest to each query. The index keeps its own copy.

    `metric` is "l2", for uint8 or real numbers (searched as float32), or "hamming", for bits
    packed in uint8. With `exact=False` a large base is clustered into cells, and each query sees
    only its nearest cells: enough of them to find about 98% of the true neighbours, if the
    queries resemble the base. `seed` fixes the cells. Results never depend on the processor, the
    threads or the batching, and any number of threads may search at once.
    """

    _recall = 0.988
    """Among base rows. Other queries fare a little worse, and this leaves them about 0.98."""
    _fewest_rows_for_cells = 8000
    """Below this, choosing cells costs about as much as it saves."""

    def __init__(self, base: Array, exact: bool = True, *, metric: str = "l2", seed: int = 0):
        self.metric = metric
        self._base = checked_rows(base, "base", metric).copy()
        self._tables: dict[str, Table] = {}
        self._lock = threading.Lock()
        self._cells = None
        if not exact and len(self) >= self._fewest_rows_for_cells:
            from keysieve.compute.neighbors.cells import Cells  # It searches with this class.

            self._cells = Cells(self._base, metric, seed, self._recall)

    def __len__(self) -> int:
        return len(self._base)

    def __getstate__(self) -> dict[str, Any]:
        # Tables suit one kind of processor, and are quick to make again.
        return self.__dict__ | {"_tables": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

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
        dtype = (
            "uint8" if rows.dtype == self._base.dtype == np.uint8 and not too_wide else "float32"
        )
        table = self._table(dtype)

        def search_batch(batch: slice) -> None:
            keys = self._nearest(table, rows[batch].astype(dtype, copy=False), k)
            indices[batch], distances[batch] = split_keys(keys)

        batches = self._batches(len(rows))
        list((parallel_map if len(batches) > 1 else map)(search_batch, batches))
        return indices, distances

    def share_seen(self, k: int) -> float:
        """The share of the cells that a search for `k` rows looks in."""
        return self._cells.probe_count(min(k, len(self))) / self._cells.count if self._cells else 1

    def narrowed(self, queries: Array, found: tuple[Array, Array], k: int) -> tuple[Array, Array]:
        """Exactly what `search(queries, k)` gives, mostly read from a search for more rows."""
        indices, distances = found
        if self.share_seen(k) > self.share_seen(indices.shape[1]):
            return self.search(queries, k)
        if self._cells is None or (probes := self._cells.probes(queries, k)) is None:
            return indices[:, :k], distances[:, :k]
        is_probed = np.zeros((len(queries), self._cells.count), bool)
        np.put_along_axis(is_probed, probes, True, axis=1)
        near = indices[:, : 4 * k]
        is_seen = np.take_along_axis(is_probed, self._cells.labels[near], axis=1)
        first = np.argsort(~is_seen, axis=1, kind="stable")[:, :k]
        indices, distances = (np.take_along_axis(each, first, axis=1) for each in found)
        short = is_seen.sum(axis=1) < k
        indices[short], distances[short] = self.search(queries[short], k)
        return indices, distances

    def _table(self, dtype: str) -> Table:
        with self._lock:
            if dtype not in self._tables:
                base, cells = self._base.astype(dtype, copy=False), self._cells
                labels = cells.labels if cells else np.zeros(len(base), np.uint8)
                self._tables[dtype] = Table(base, self.metric, labels, cells.count if cells else 1)
            return self._tables[dtype]

    def _batches(self, count: int) -> list[slice]:
        """Cut `count` queries into equal batches, as many for each thread."""
        threads = min(thread_count(), count * self._base.size // SMALLEST_TASK + 1)
        size = -(-count // (threads * -(-count // (threads * BATCH_ROWS))))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _nearest(self, table: Table, rows: Array, k: int) -> Array:
        keys = table.nearest(rows, k, self._cells.probes(rows, k) if self._cells else None)
        # Small cells may hold fewer than k rows between them.
        short = keys[:, -1] == NOTHING
        if short.any():
            keys[short] = table.nearest(rows[short], k)
        return keys
