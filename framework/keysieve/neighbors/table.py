"""Base rows laid out for a tile, cell after cell, and the search of chosen cells."""

import numpy as np

from keysieve.arrays import Array
from keysieve.neighbors import tiles
from keysieve.neighbors.codes import code_for
from keysieve.neighbors.keys import KEYS_PER_STEP, NOTHING
from keysieve.neighbors.rows import padded


class Table:
    """Holds `base` (M, D), whose rows lie in the cells `labels` (M,), numbered below `cells`."""

    def __init__(self, base: Array, metric: str, labels: Array, cells: int):
        from keysieve.neighbors._kernels import scanner
        from keysieve.neighbors._vectors import CHUNK

        tile = tiles.fastest_tile(base, metric)
        self._scan = scanner(tile, "bits" if metric == "hamming" else base.dtype.name)
        self._code, self._chunk = code_for(tile, base, len(base) // cells), CHUNK
        self._ids, self._cell_blocks = _whole_blocks(labels, cells, tile.lanes)
        rows = base.take(self._ids, axis=0)
        words, self._starts = self._code.base(rows)
        self._rows = padded(rows, CHUNK)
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
            np.empty(tiles.ROWS, np.int64), np.empty((2 * tiles.ROWS, 2), np.int64),
        )  # fmt: skip
        return best[:, :k]


def _whole_blocks(labels: Array, cells: int, lanes: int) -> tuple[Array, Array]:
    """Order row ids by cell, filling each cell's last block with -1; say where cells begin."""
    sizes = np.bincount(labels, minlength=cells)
    cell_blocks = np.concatenate([[0], np.cumsum(-(-sizes // lanes))])
    shifts = cell_blocks[:-1] * lanes - (np.cumsum(sizes) - sizes)
    ids = np.full(cell_blocks[-1] * lanes, -1, np.int32)
    ids[np.arange(len(labels)) + np.repeat(shifts, sizes)] = np.argsort(labels, kind="stable")
    return ids, cell_blocks


def _visits(probes: Array, cells: int) -> tuple[Array, Array]:
    """Group queries by cell, in two passes: their nearest cells first, to tighten limits early."""
    width = probes.shape[1]
    later = np.arange(width) > width // 10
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
