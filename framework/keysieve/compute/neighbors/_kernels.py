"""The compiled loops: the one top-k scan, the norms of bytes, and the sums of k-means."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import from_dtype, njit, types, uint64

from keysieve.compute import _vectors
from keysieve.compute._vectors import bit_count, distance, insert, lowest_bit
from keysieve.compute.compiling import compiled
from keysieve.compute.neighbors import _bounds, keys, tiles
from keysieve.compute.neighbors._bounds import extreme, screen, within
from keysieve.compute.neighbors.keys import LIFT
from keysieve.compute.neighbors.tiles import ROWS, Tile

# Indices are made unsigned in the hot loops, or numba would test each for being negative. Lists
# grow by `end += condition`, as a branch on the data could not be predicted.


def _array(dtype: Any, dimensions: int = 1, *, written: bool = False) -> Any:
    # Writable arrays pass as read-only ones, so one compilation serves both.
    return types.Array(from_dtype(np.dtype(dtype)), dimensions, "C", readonly=not written)


@njit(inline="always")
def _kth_bound(lanes, bounds, places, slot, k):  # type: ignore[no-untyped-def]
    """About the k-th lowest of `bounds[:places, slot]`, by bisection."""
    low = np.float32(extreme("<", lanes, bounds, places, slot))
    high = low if k == 1 else np.float32(extreme(">", lanes, bounds, places, slot))
    for _ in range(7 * (k > 1)):
        middle, count = (low + high) * np.float32(0.5), 0
        for place in range(places):
            count += bit_count(within(lanes, bounds, place, slot, middle))
        low, high = (middle if count < k else low), (high if count < k else middle)
    return high


@njit(inline="always")
def _list_pairs(masks, present, places, first, lanes, group, spare, pairs):  # type: ignore[no-untyped-def]
    """List `position << 16 | query` for each bit of `masks[:present, :places]`, and count them."""
    filled = count = uint64(0)
    for slot in range(present):
        for place in range(places):
            spare[filled] = masks[slot, place] << 16 | place << 8 | slot
            filled += uint64(masks[slot, place] != 0)
    for entry in range(filled):
        mask, place, slot = spare[entry] >> 16, spare[entry] >> 8 & 0xFF, spare[entry] & 0xFF
        pair, end = (first + place) * lanes << 16 | group[slot], count
        count += uint64(bit_count(mask))
        while mask:
            for _ in range(4):  # Most masks end in one go. What lies past `count` is not read.
                pairs[end] = pair + (lowest_bit(mask) << 16)
                mask &= mask - 1
                end += uint64(1)
    return count


@njit(inline="always")
def _confirm(holds, pairs, count, queries, base, ids, best, k, found):  # type: ignore[no-untyped-def]
    """Measure `pairs[:count]` exactly, and put those that are among the k nearest into `best`."""
    for entry in range(count):
        row, position = pairs[entry] & 0xFFFF, uint64(pairs[entry] >> 16)
        exact = np.float32(distance(holds, queries, row, base, position))
        found[entry] = (exact.view(np.int32) + LIFT) << 32 | ids[position]
    kept = uint64(0)
    for entry in range(count):
        key, row = found[entry], pairs[entry] & 0xFFFF
        found[kept], pairs[kept] = key, row
        # Padding's id is -1, which makes the greatest unsigned key.
        kept += uint64(uint64(key) < uint64(best[row, uint64(k - 1)]))
    for entry in range(kept):
        insert(best, pairs[entry], found[entry])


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
        base, blocks, base_starts, ids, cell_blocks, slack, scale, margin,
        group, bounds, masks, found, pairs,
    ):  # fmt: skip
        cells, stripe = len(cell_blocks) - 1, len(bounds)
        for visit in range(len(visits) - 1):
            end = cell_blocks[visit % cells + 1]
            for first in range(cell_blocks[visit % cells], end, stripe):
                places = stripe if first + stripe < end else end - first
                for member in range(visits[visit], visits[visit + 1], ROWS):
                    present = min(visits[visit + 1] - member, ROWS)
                    for slot in range(ROWS):
                        group[slot] = members[member + slot * (slot < present)]
                    screen(
                        kind, bits, emulated, first, places,
                        group, words, starts, blocks, base_starts, bounds,
                    )  # fmt: skip
                    # A query with no limit yet gets one from its likeliest rows, then goes again.
                    for again in range(2):
                        guessed = False
                        for slot in range(present):
                            row = uint64(group[slot])
                            if limits[row] == highest and not again:
                                limits[row] = _kth_bound(lanes, bounds, places, slot, k)
                                guessed = True
                            limit = limits[row]
                            for place in range(places):
                                mask = within(lanes, bounds, place, slot, limit)
                                masks[slot, place] = mask & ~masks[slot, place] if again else mask
                        count = _list_pairs(
                            masks, present, places, first, lanes, group, found, pairs
                        )
                        _confirm(holds, pairs, count, queries, base, ids, best, k, found)
                        for slot in range(present):
                            row = uint64(group[slot])
                            worst = np.int32((best[row, k - 1] >> 32) - LIFT).view(np.float32)
                            reach = (np.sqrt(np.float64(worst)) + slack) ** 2 * scale + margin
                            limits[row] = reach if reach < highest else highest
                        if not guessed:
                            break

    # Unlike processors that share a disk get their own names, or they could swap files in a race.
    processor = zlib.crc32(" ".join(sorted(tiles.processor_features())).encode())
    calls = [Path(str(module.__file__)) for module in (_bounds, _vectors, keys, tiles)]
    scan.__qualname__ = f"scan_{kind}_{bits}_{emulated}_{holds}_{processor:x}"
    sums, whole, real = tile.sum_type, _array("i8"), types.float64
    spare = _array("i8", written=True)
    signature = types.void(
        _array("u1", 2), _array("u4", 2), _array(sums), _array(sums, written=True),
        _array("i8", 2, written=True), types.int64, whole, whole,
        _array("u1", 2), _array(sums, 3), _array(sums), _array("i4"), whole, real, real, real,
        spare, _array(sums, 3, written=True), _array("i8", 2, written=True), spare, spare,
    )  # fmt: skip
    # Without numba's runtime there are no reference counts for threads to fight over.
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    return compiled(signature, calls=calls, **options)(scan)


def _half_norms(rows, less):  # type: ignore[no-untyped-def]
    halves = np.empty(len(rows), np.uint32)
    for row in range(len(rows)):
        squares = total = np.uint32(0)
        for column in range(rows.shape[1]):
            squares = np.uint32(squares + rows[row, column] * rows[row, column])
        for column in range(rows.shape[1] if less else 0):
            total = np.uint32(total + rows[row, column])
        halves[row] = (squares + 1) // 2 - less * total
    return halves


@cache
def half_normer() -> Callable[..., Any]:
    """Compile `(sum(x**2) + 1) // 2 - less * sum(x)`, modulo 2**32, for each row x of bytes."""
    return compiled((_array("u1", 2), types.int64))(_half_norms)


def _add_rows(sums, labels, values):  # type: ignore[no-untyped-def]
    for row in range(len(values)):
        label = np.uint64(labels[row])
        for column in range(values.shape[1]):
            sums[label, column] += values[row, column]


@cache
def row_adder(dtype: np.dtype[Any]) -> Callable[..., None]:
    """Compile `sums[labels] += values`, with repeated labels all counted."""
    signature = types.void(_array("f8", 2, written=True), _array("i4"), _array(dtype, 2))
    return compiled(signature)(_add_rows)
