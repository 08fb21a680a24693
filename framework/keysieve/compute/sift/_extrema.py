"""Finds the extrema of the difference of Gaussians in a strip of one octave."""

from typing import Any

import numpy as np

from keysieve.compute._lanes import LANES, at_least, load, maximum, minimum, store
from keysieve.compute._vectors import lowest_bit
from keysieve.compute.sift._blur import blur
from keysieve.compute.sift._kernel import inner, kernel
from keysieve.compute.sift.filters import ROWS
from keysieve.core.arrays import Array

BORDER = 5
MARGIN = 4
"""A strip is made this much wider and taller, so that refining can move a point by one less."""
BAND = 2 * MARGIN
RING = 2 * BAND
"""Differences are made a band of rows at a time, and only the last two bands are kept."""

_STEPS = 5
_PROMISING = 0.75  # The share of the least contrast that a pixel needs before it is refined.


@inner(forceinline=True)
def _at(ring: Array, layer: int, y: int, x: int) -> float:
    return np.float64(ring[np.uint64(layer * RING + y % RING), np.uint64(x)])


@inner()
def _is_extremum(ring: Array, layer: int, y: int, x: int) -> bool:
    value = _at(ring, layer, y, x)
    sign, beaten = np.sign(value), False
    for near in range(layer - 1, layer + 2):
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                beaten |= sign * _at(ring, near, row, column) > sign * value
    return not beaten


@inner()
def _parabola(ring: Array, s: int, y: int, x: int) -> Any:
    """The offset in x, y and scale of the peak of a quadratic through a pixel's neighbours.

    Also the value there, and the trace and determinant of the Hessian within the layer.
    """
    value = _at(ring, s, y, x)
    left, right = _at(ring, s, y, x - 1), _at(ring, s, y, x + 1)
    up, down = _at(ring, s, y - 1, x), _at(ring, s, y + 1, x)
    finer, coarser = _at(ring, s - 1, y, x), _at(ring, s + 1, y, x)
    gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarser - finer) / 2
    xx, yy, ss = left + right - 2 * value, up + down - 2 * value, finer + coarser - 2 * value
    xy = xs = ys = 0.0
    for i in (-1, 1):
        for j in (-1, 1):
            xy += i * j * _at(ring, s, y + i, x + j) / 4
            xs += i * j * _at(ring, s + i, y, x + j) / 4
            ys += i * j * _at(ring, s + i, y + j, x) / 4
    a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
    d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
    determinant = xx * a + xy * b + xs * c
    scale = -1 / determinant if determinant else 0.0
    dx, dy = (a * gx + b * gy + c * gs) * scale, (b * gx + d * gy + e * gs) * scale
    ds = (c * gx + e * gy + f * gs) * scale
    return dx, dy, ds, value + (gx * dx + gy * dy + gs * ds) / 2, xx + yy, f


@inner()
def _refine(ring: Array, start: Any, inside: Any, contrast: float, edge: float) -> Any:
    """The x, y, layer and contrast of the peak near a pixel; a contrast of 0 if it is no good."""
    (layer, y, x), layers = start, len(ring) // RING - 2
    for _ in range(_STEPS):
        dx, dy, ds, peak, trace, determinant = _parabola(ring, layer, y, x)
        step = max(abs(dx), abs(dy), abs(ds))
        if step < 0.5:
            is_blob = determinant > 0 and trace * trace * edge < (edge + 1) ** 2 * determinant
            is_good = is_blob and abs(peak) >= contrast
            return x + dx, y + dy, layer + ds, abs(peak) if is_good else 0.0
        if not step < 2 * MARGIN:
            break
        x, y, layer = x + round(dx), y + round(dy), layer + round(ds)
        is_near = abs(y - start[1]) < MARGIN and abs(x - start[2]) < MARGIN
        is_inside = inside[0] <= x < inside[1] and BORDER <= y < inside[2]
        if not (is_near and is_inside and 1 <= layer <= layers):
            break
    return 0.0, 0.0, 0.0, 0.0


@inner(forceinline=True)
def _candidates(ring: Array, layer: int, y: int, x: int, least: float) -> int:
    """A bit for each pixel of a vector that is strong, and beats its six nearest neighbours."""
    row = layer * RING + y % RING
    up, down = layer * RING + (y - 1) % RING, layer * RING + (y + 1) % RING
    a, b, c = load(ring, row, x - 1), load(ring, up, x), load(ring, row - RING, x)
    d, e, f = load(ring, row, x + 1), load(ring, down, x), load(ring, row + RING, x)
    high = maximum(maximum(maximum(a, b), maximum(c, d)), maximum(maximum(e, f), least))
    low = minimum(minimum(minimum(a, b), minimum(c, d)), minimum(minimum(e, f), -least))
    value = load(ring, row, x)
    return at_least(value, high) | at_least(low, value)  # type: ignore[no-any-return]


@kernel()
def find_extrema(
    source: Array,
    pad: int,
    filters: Any,
    size: tuple[int, int],
    strip: tuple[int, int],
    contrast: float,
    edge: float,
    buffers: Array,
    ring: Array,
    found: Array,
) -> int:
    """Write (x, y, layer, contrast) of the peaks that start in the columns `strip` to `found`.

    It gives their number, which may be more than `found` has room for.

    Args:
        source: The octave's source, with `pad` more pixels on each side.
        size: The width and height of the octave's layers.
        strip: The first column, which is even, and the one after the last.
        buffers: (3, BAND, columns), for the filters.
        ring: (RING for each difference of Gaussians, columns).
    """
    weights, radii, zoom = filters
    left, width = strip[0] - MARGIN, strip[1] - strip[0] + 2 * MARGIN
    inside = BORDER - left, size[0] - BORDER - left, size[1] - BORDER
    first, end = max(MARGIN, inside[0]), min(width - MARGIN, inside[1])
    least, count = max(_PROMISING * contrast, 1e-3), 0
    for top in range(0, size[1], BAND):
        corner = pad + left // zoom, pad + top // zoom
        part: Any = width, np.int64(BAND)  # A constant would have `blur` compiled again for it.
        for layer in range(len(radii)):
            own, finer = buffers[layer % 2], buffers[1 - layer % 2]
            radius, advance = radii[layer], ROWS // zoom
            blur(source, weights[layer], radius, zoom, advance, corner, part, buffers[2], own)
            for y in range(BAND if layer else 0):
                row = (layer - 1) * RING + top % RING + y
                for x in range(0, width, LANES):
                    store(ring, row, x, load(own, y, x) - load(finer, y, x))
        for layer in range(1, len(radii) - 2):
            for y in range(max(top - MARGIN, BORDER), min(top + MARGIN, inside[2])):
                for x in range(first, end, LANES):
                    bits = _candidates(ring, layer, y, x, least)
                    while bits:
                        column = x + lowest_bit(bits)
                        bits &= bits - 1
                        if column >= end or not _is_extremum(ring, layer, y, column):
                            continue
                        peak = _refine(ring, (layer, y, column), inside, contrast, edge)
                        if peak[3] and count < len(found):
                            found[count, 0], found[count, 1] = peak[0] + left, peak[1]
                            found[count, 2], found[count, 3] = peak[2], peak[3]
                        count += peak[3] > 0
    return count
