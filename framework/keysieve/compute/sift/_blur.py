"""Makes a part of one layer from its octave's source."""

from typing import Any

import numpy as np

from keysieve.compute._lanes import LANES, filled, load, store, zip_high, zip_low
from keysieve.compute.sift._kernel import inner, kernel
from keysieve.compute.sift.filters import ROWS
from keysieve.core.arrays import Array


@inner(forceinline=True)
def _four_sums(
    image: Array, rows: Any, x: int, down: int, taps: int, weights: Array, columns: Any
) -> Any:
    """Weighted sums down the image, or else across it, from four `rows` at `x`."""
    a = b = c = d = filled(0)
    for tap in range(taps):
        n, dy, at = np.uint64(tap), tap * down, x + tap * (1 - down)
        a = a + load(image, rows[0] + dy, at) * weights[n, columns[0]]
        b = b + load(image, rows[1] + dy, at) * weights[n, columns[1]]
        c = c + load(image, rows[2] + dy, at) * weights[n, columns[2]]
        d = d + load(image, rows[3] + dy, at) * weights[n, columns[3]]
    return a, b, c, d


@kernel()
def blur(
    source: Array,
    weights: Array,
    radius: int,
    zoom: int,
    advance: int,
    corner: tuple[int, int],
    size: tuple[int, int],
    scratch: Array,
    out: Array,
) -> None:
    """Write `size` pixels of a layer, from `corner` of the source on, to the top left of `out`.

    It goes `advance` rows down the source for every four that it makes, and rounds the size up to
    whole steps and vectors. A pixel's value does not depend on the part that it is made in.
    """
    left, top = corner[0] - radius, corner[1] - radius
    width, height, taps = -(-size[0] // zoom), size[1], 2 * radius + 1
    for row in range(0, height, ROWS):
        y, tall = top + row // ROWS * advance, taps + advance - max(1, advance // ROWS)
        for x in range(0, width + 2 * radius, LANES):
            a, b, c, d = _four_sums(source, (y, y, y, y), left + x, 1, tall, weights, (0, 1, 2, 3))
            store(scratch, row, x, a)
            store(scratch, row + 1, x, b)
            store(scratch, row + 2, x, c)
            store(scratch, row + 3, x, d)
    if zoom == 1:
        for y in range(0, height, ROWS):
            for x in range(0, width, LANES):
                rows = y, y + 1, y + 2, y + 3
                a, b, c, d = _four_sums(scratch, rows, x, 0, taps, weights, (0, 0, 0, 0))
                store(out, y, x, a)
                store(out, y + 1, x, b)
                store(out, y + 2, x, c)
                store(out, y + 3, x, d)
    else:
        for y in range(0, height, 2):
            for x in range(0, width, LANES):
                rows = y, y, y + 1, y + 1
                a, b, c, d = _four_sums(scratch, rows, x, 0, taps, weights, (0, 1, 0, 1))
                store(out, y, 2 * x, zip_low(a, b))
                store(out, y, 2 * x + LANES, zip_high(a, b))
                store(out, y + 1, 2 * x, zip_low(c, d))
                store(out, y + 1, 2 * x + LANES, zip_high(c, d))
