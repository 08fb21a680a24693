"""Base rows laid out for a tile, cell after cell, and the search of chosen cells."""

import numpy as np

from keysieve.compute.neighbors import tiles
from keysieve.compute.neighbors.codes import code_for
from keysieve.compute.neighbors.keys import KEYS_PER_STEP, NOTHING
from keysieve.compute.neighbors.rows import padded
from keysieve.core.arrays import Array

STRIPE_BYTES = 96 * 1024
"""So much of the base stays in the second-level cache while all queries pass over it."""
STRIPE_BLOCKS = 32
"""Limits tighten after each stripe, so short rows don't get longer ones than this."""


class Table:
    """Holds `base` (M, D), whose rows lie in the cells `labels` (M,), numbered below `cells`."""

    def __init__(self, base: Array, metric: str, labels: Array, cells: int):
        from keysieve.compute._vectors import CHUNK
        from keysieve.compute.neighbors._kernels import scanner

        tile = tiles.fastest_tile(base, metric)
        self._scan = scanner(tile, "bits" if metric == "hamming" else base.dtype.name)
        self._code, self._chunk = code_for(tile, base), CHUNK
        self._ids, self._cell_blocks = _whole_blocks(labels, cells, tile.lanes)
        rows = base.take(self._ids, axis=0)
        words, self._starts = self._code.base(rows)
        self._rows = _aligned(padded(rows, CHUNK))
        self._blocks = _aligned(words.reshape(-1, tile.lanes, words.shape[1]).transpose(0, 2, 1))

    def nearest(self, queries: Array, k: int, probes: Array | None = None) -> Array:
        """Return sorted keys (N, k) from the cells `probes` (N, P), nearest first, or from all."""
        count, cells, code = len(queries), len(self._cell_blocks) - 1, self._code
        if probes is None:
            members, visits = np.tile(np.arange(count), cells), np.arange(cells + 1) * count
        else:
            members, visits = _visits(probes, cells)
        words, starts = code.queries(queries)
        limits = np.full_like(starts, np.inf if starts.dtype.kind == "f" else ~starts.dtype.type())
        best = _aligned(np.broadcast_to(NOTHING, (count, k + -k % KEYS_PER_STEP)))
        self._scan(
            padded(queries, self._chunk), words, starts, limits, best, k, members, visits,
            self._rows, self._blocks, self._starts, self._ids, self._cell_blocks,
            code.slack, code.scale, code.margin,
            *self._workspace(),
        )  # fmt: skip
        return best[:, :k]

    def _workspace(self) -> list[Array]:
        """The scan's `group`, `bounds`, `masks`, `found` and `pairs`: it allocates nothing."""
        stripe = min(STRIPE_BYTES // self._blocks[0].nbytes + 1, STRIPE_BLOCKS)
        rows, lanes = tiles.ROWS, self._blocks.shape[2]
        bounds = _aligned(np.empty((stripe, rows, lanes), self._starts.dtype))
        shapes = (rows, stripe), bounds.size, bounds.size + 4
        return [np.empty(rows, np.int64), bounds, *(np.empty(shape, np.int64) for shape in shapes)]


def _whole_blocks(labels: Array, cells: int, lanes: int) -> tuple[Array, Array]:
    """Order row ids by cell, filling each cell's last block with -1; say where cells begin."""
    sizes = np.bincount(labels, minlength=cells)
    cell_blocks = np.concatenate([[0], np.cumsum(-(-sizes // lanes))])
    shifts = cell_blocks[:-1] * lanes - (np.cumsum(sizes) - sizes)
    ids = np.full(cell_blocks[-1] * lanes, -1, np.int32)
    ids[np.arange(len(labels)) + np.repeat(shifts, sizes)] = np.argsort(labels, kind="stable")
    return ids, cell_blocks


def _visits(probes: Array, cells: int) -> tuple[Array, Array]:
    """Group queries by cell, in two passes: each one's nearest first, to tighten limits early."""
    width = probes.shape[1]
    later = np.arange(width) > 0
    # numpy sorts integers of up to 16 bits in linear time.
    visit = (probes + cells * later).astype(np.min_scalar_type(2 * cells)).ravel()
    sizes = np.bincount(visit, minlength=2 * cells)
    return np.argsort(visit, kind="stable") // width, np.concatenate([[0], np.cumsum(sizes)])


def _aligned(values: Array) -> Array:
    """A contiguous copy that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy
