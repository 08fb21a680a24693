"""The compiled loops: the one top-k scan, and the sums of k-means."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import from_dtype, njit, types

from keysieve.neighbors import _vectors, keys, tiles
from keysieve.neighbors._vectors import distance, insert, lowest_bit, screen
from keysieve.neighbors.keys import LIFT, NOTHING
from keysieve.neighbors.tiles import ROWS, Tile

STRIPE_BYTES = 96 * 1024
"""So much of the base stays in the second-level cache while all queries pass over it."""


def _array(dtype: Any, dimensions: int = 1, *, written: bool = False) -> Any:
    # Writable arrays pass as read-only ones, so one compilation serves both.
    return types.Array(from_dtype(np.dtype(dtype)), dimensions, "C", readonly=not written)


@cache
def scanner(tile: Tile, holds: str) -> Callable[..., None]:
    """Compile the scan for one tile, and for rows that hold "uint8", "float32" or "bits".

    Visit `v` takes the queries `members[visits[v]:visits[v + 1]]` through cell `v % cells`. Each
    query's row of `best` holds its sorted keys so far. There are fewer than 2**16 queries.
    """
    kind, bits, emulated, lanes = tile.kind, tile.register_bits, int(tile.emulated), tile.lanes
    highest = np.inf if kind == "floats" else float(np.iinfo(tile.sum_type.name).max)

    def scan(  # type: ignore[no-untyped-def]
        queries, words, starts, limits, best, k, members, visits,
        base, blocks, base_starts, ids, cell_blocks, slack, scale, margin, group, found,
    ):  # fmt: skip
        cells = len(cell_blocks) - 1
        stripe = STRIPE_BYTES // (blocks.shape[1] * bits // 4) + 1
        for visit in range(len(visits) - 1):
            first, end = cell_blocks[visit % cells], cell_blocks[visit % cells + 1]
            for low in range(first, end, stripe):
                high = low + stripe if low + stripe < end else end
                for member in range(visits[visit], visits[visit + 1], ROWS):
                    present = visits[visit + 1] - member
                    for slot in range(ROWS):
                        group[slot] = members[member + slot * (slot < present)]
                    count = 0
                    for block in range(low, high):
                        masks: Any = screen(  # type: ignore[call-arg]
                            kind, bits, emulated, block, group,
                            words, starts, limits, blocks, base_starts,
                        )  # fmt: skip
                        # Survivors queue up without a branch, which could not be predicted.
                        for slot in range(ROWS):
                            found[count, 0] = masks[slot]
                            found[count, 1] = block * lanes << 16 | group[slot]
                            count += (masks[slot] != 0) & (slot < present)
                        if count < ROWS and block + 1 < high:
                            continue
                        entry = 0
                        while entry < count:
                            mask, tag = found[entry, 0], found[entry, 1]
                            found[entry, 0] = rest = mask & (mask - 1)
                            entry += rest == 0
                            row, position = tag & 0xFFFF, (tag >> 16) + lowest_bit(mask)
                            exact = np.float32(distance(holds, queries, row, base, position))
                            key = (exact.view(np.int32) + LIFT) << 32 | ids[position]
                            insert(best, row, NOTHING if key < 0 else key)  # Padding's id is -1.
                        for slot in range(ROWS):
                            row = group[slot]
                            worst = np.int32((best[row, k - 1] >> 32) - LIFT).view(np.float32)
                            limit = (np.sqrt(np.float64(worst)) + slack) ** 2 * scale + margin
                            limits[row] = limit if limit < highest else highest
                        count = 0

    # numba's cache knows a function by its name and its own file, and by nothing that it calls.
    source = b"".join(Path(str(module.__file__)).read_bytes() for module in (_vectors, keys, tiles))
    scan.__qualname__ = f"scan_{kind}_{bits}_{emulated}_{holds}_{zlib.crc32(source):x}"
    sums, whole, real = tile.sum_type, _array("i8"), types.float64
    signature = types.void(
        _array("u1", 2), _array("u4", 2), _array(sums), _array(sums, written=True),
        _array("i8", 2, written=True), types.int64, whole, whole,
        _array("u1", 2), _array(sums, 3), _array(sums), _array("i4"), whole, real, real, real,
        _array("i8", written=True), _array("i8", 2, written=True),
    )  # fmt: skip
    # Without numba's runtime there are no reference counts for threads to fight over.
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    return njit(signature, cache=True, nogil=True, **options)(scan)


def _add_rows(sums, labels, values):  # type: ignore[no-untyped-def]
    for row in range(len(values)):
        label = np.uint64(labels[row])
        for column in range(values.shape[1]):
            sums[label, column] += values[row, column]


@cache
def row_adder(dtype: np.dtype[Any]) -> Callable[..., None]:
    """Compile `sums[labels] += values`, with repeated labels all counted."""
    signature = types.void(_array("f8", 2, written=True), _array("i4"), _array(dtype, 2))
    return njit(signature, cache=True, nogil=True)(_add_rows)
