"""A keypoint's orientations and its descriptor, from the gradients in a patch around it."""

import math
from typing import Any

import numpy as np

from keysieve.compute._lanes import (
    LANES,
    absolute,
    filled,
    floor,
    if_less,
    load,
    maximum,
    minimum,
    sqrt,
    store,
)
from keysieve.compute.sift._blur import blur
from keysieve.compute.sift._kernel import inner, kernel
from keysieve.compute.sift.filters import ROWS, SIGMA
from keysieve.core.arrays import Array

DIRECTIONS = 36
CELL = 3.0
"""The side of a descriptor's cell, in sigmas."""
COPIES = 4
"""Neighbouring samples go to separate histograms, so that none waits for the one before."""

_WINDOW, _PEAK, _CLIP = 1.5, 0.8, 0.2
_LANES = np.arange(LANES, dtype=np.float32)
_TABLE = np.stack([_LANES, _LANES // 4 - 1.5, _LANES % 4 - 1.5])  # And the cells' centres.
# Abramowitz and Stegun's 4.4.49, in turns.
_A9, _A7, _A5, _A3, _A1 = (
    np.array([0.0208351, -0.085133, 0.180141, -0.3302995, 0.999866]) / math.tau
)


@inner(forceinline=True)
def _gradient(patch: Array, y: int, x: int) -> Any:
    """A vector of magnitudes, and one of directions in turns, anticlockwise on the screen."""
    dx = load(patch, y, x + 1) - load(patch, y, x - 1)
    dy = load(patch, y - 1, x) - load(patch, y + 1, x)
    across, up = absolute(dx), absolute(dy)
    t = minimum(across, up) / (maximum(across, up) + 1e-12)
    s = t * t
    turns = ((((s * _A9 + _A7) * s + _A5) * s + _A3) * s + _A1) * t
    turns = if_less(across, up, 0.25 - turns, turns)
    turns = if_less(dx, 0, 0.5 - turns, turns)
    return sqrt(dx * dx + dy * dy), if_less(dy, 0, 1 - turns, turns)


@inner()
def _make_patch(octave: Any, point: Any, radius: int, sigma: float, buffers: Array) -> Any:
    """Put the point's layer around it into `buffers[0]`, and a Gaussian window into `buffers[2]`.

    Gives the point's x and y in the patch, and the left, top, right and bottom of the samples.
    The window's first row weighs the columns, and its second the rows.
    """
    source, pad, (weights, radii, zoom), (width, height) = octave
    x, y, layer = round(point[0]), round(point[1]), min(max(round(point[2]), 0), len(radii) - 3)
    x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    first, top = max(x - radius, 1), max(y - radius, 1)
    end, bottom = min(x + radius + 1, width - 1), min(y + radius + 1, height - 1)
    corner = pad + (first - 1) // zoom, pad + (top - 1) // zoom
    x0, y0 = (first - 1) // zoom * zoom, (top - 1) // zoom * zoom
    size, advance = (end + 1 - x0, bottom + 1 - y0), ROWS // zoom
    blur(source, weights[layer], radii[layer], zoom, advance, corner, size, buffers[1], buffers[0])

    window, x, y = buffers[2], x - x0, y - y0
    for column in range(0, size[0] + LANES, LANES):
        store(window, 0, column, filled(0))
    weight, factor = 1.0, math.exp(-0.5 / sigma**2)
    growth = factor * factor
    for offset in range(radius + 1):
        for step in (offset, -offset):
            if first <= x0 + x + step < end:
                window[0, x + step] = weight
            if top <= y0 + y + step < bottom:
                window[1, y + step] = weight
        weight, factor = weight * factor, factor * growth
    return x, y, first - x0, top - y0, end - x0, bottom - y0


@inner(forceinline=True)
def _sigma(octave: Any, layer: float) -> float:
    return SIGMA * 2 ** (layer / (len(octave[2][1]) - 3))


@kernel()
def orient(octave: Any, points: Array, buffers: Array, samples: Array, votes: Array) -> None:
    """Add each (x, y, layer) point's histogram of gradient directions to its row of `votes`."""
    patch, window, sums = buffers[0], buffers[2], buffers[1]
    for n in range(len(points)):
        point = points[n, 0], points[n, 1], points[n, 2]
        sigma = _WINDOW * _sigma(octave, point[2])
        _, _, left, top, end, bottom = _make_patch(octave, point, round(3 * sigma), sigma, buffers)
        count = 0
        for y in range(top, bottom):
            for x in range(left, end, LANES):
                magnitude, turns = _gradient(patch, y, x)
                store(samples, 0, count, magnitude * load(window, 0, x) * window[1, y])
                store(samples, 1, count, turns * DIRECTIONS + 0.5)
                count += min(LANES, end - x)
        for copy in range(COPIES):
            for column in range(0, DIRECTIONS + 1, LANES):
                store(sums, copy, column, filled(0))
        for sample in range(count):
            at = np.uint64(sample)
            sums[np.uint64(sample % COPIES), np.uint32(samples[1, at])] += samples[0, at]
        for copy in range(COPIES):
            for direction in range(DIRECTIONS):
                votes[n, direction] += sums[copy, direction]
            votes[n, 0] += sums[copy, DIRECTIONS]


@kernel()
def find_peaks(votes: Array, smooth: Array, rows: Array, angles: Array) -> int:
    """Write the row and the angle of each main direction in `votes`, and give their number."""
    count, last = 0, DIRECTIONS - 1
    for n in range(len(votes)):
        own, top = votes[n], 0.0
        for i in range(DIRECTIONS):
            near, far = own[i - 1] + own[i - last], own[i - 2] + own[(i + 2) % DIRECTIONS]
            smooth[i] = 6 * own[i] + 4 * near + far
            top = max(top, smooth[i])
        for i in range(last, -1, -1):
            before, value, after = smooth[i - 1], smooth[i], smooth[i - last]
            if value >= _PEAK * top and value > before and value > after:
                peak = i + (before - after) / (before - 2 * value + after) / 2
                rows[count], angles[count] = n, -peak * 360 / DIRECTIONS % 360
                count += 1
    return count


@inner(forceinline=True)
def _span(slope: float, offset: float) -> Any:
    """Where `slope * x + offset` is within 2.5 cells of zero."""
    inverse = 1 / (slope if abs(slope) > 1e-6 else 1e-6)
    return -offset * inverse - 2.5 * abs(inverse), -offset * inverse + 2.5 * abs(inverse)


@inner()
def _gather(octave: Any, point: Any, degrees: float, buffers: Array, samples: Array) -> int:
    """List the samples in the point's turned square, and give their number.

    Each has its row and column in cells, its direction's bin, and its votes for that and the next.
    """
    cell, turn = CELL * _sigma(octave, point[2]), -degrees / 360 % 1
    cos, sin = math.cos(turn * math.tau) / cell, math.sin(turn * math.tau) / cell
    radius = int(2.5 * cell * cell * (abs(cos) + abs(sin)))
    at_x, at_y, left, top, end, bottom = _make_patch(octave, point, radius, 2 * cell, buffers)
    patch, window, count = buffers[0], buffers[2], 0
    for y in range(top + (at_y - top) % 2, bottom, 2):  # The layer is too smooth to need every row.
        dy = y - at_y
        (a, b), (c, d) = _span(sin, dy * cos), _span(cos, -dy * sin)
        first, stop = max(left, int(at_x + max(a, c)) + 1), min(end, int(at_x + min(b, d)) + 1)
        for x in range(first, stop, LANES):
            magnitude, turns = _gradient(patch, y, x)
            weight = magnitude * load(window, 0, x) * window[1, y]
            bins, dx = (turns - turn) * 8, load(_TABLE, 0, 0) + (x - at_x)
            whole = floor(bins)
            upper = weight * (bins - whole)
            store(samples, 0, count, dx * sin + dy * cos)
            store(samples, 1, count, dx * cos - dy * sin)
            store(samples, 2, count, whole - floor(whole * 0.125) * 8)
            store(samples, 3, count, weight - upper)
            store(samples, 4, count, upper)
            count += min(LANES, stop - x)
    return count


@inner()
def _pool(samples: Array, count: int, sums: Array) -> None:
    """Share the samples out among the cells. Row n of `sums` gets the 16 cells' bin n."""
    for row in range(9 * COPIES):
        store(sums, row, 0, filled(0))
    rows, columns = load(_TABLE, 1, 0), load(_TABLE, 2, 0)
    for sample in range(count):
        at = np.uint64(sample)
        shares = maximum(1 - absolute(rows - samples[0, at]), 0)
        shares = shares * maximum(1 - absolute(columns - samples[1, at]), 0)
        row = sample % COPIES * 9 + int(samples[2, at])
        store(sums, row, 0, load(sums, row, 0) + shares * samples[3, at])
        store(sums, row + 1, 0, load(sums, row + 1, 0) + shares * samples[4, at])
    for row in range(8, 9 * COPIES):
        store(sums, row % 9 % 8, 0, load(sums, row % 9 % 8, 0) + load(sums, row, 0))


@inner()
def _length(sums: Array) -> float:
    squares, total = filled(0), 0.0
    for row in range(8):
        squares = squares + load(sums, row, 0) * load(sums, row, 0)
    store(sums, 8, 0, squares)
    for lane in range(LANES):
        total += sums[8, lane]
    return math.sqrt(total)


@kernel()
def describe(
    octave: Any, points: Array, buffers: Array, samples: Array, sums: Array, out: Array
) -> None:
    """Write the 128 bytes of each (x, y, layer, angle) point."""
    for n in range(len(points)):
        point = points[n, 0], points[n, 1], points[n, 2]
        _pool(samples, _gather(octave, point, points[n, 3], buffers, samples), sums)
        most = _CLIP * _length(sums)
        for row in range(8):
            store(sums, row, 0, minimum(load(sums, row, 0), most))
        scale = 512 / max(_length(sums), 1e-7)
        for row in range(8):
            store(sums, row, 0, minimum(load(sums, row, 0) * scale + 0.5, 255))
        for cell in range(LANES):
            for row in range(8):
                out[n, 8 * cell + row] = np.uint8(sums[row, cell])
