"""The weights that make each layer of an octave straight from the octave's source image.

OpenCV blurs each layer from the one before, and stores them all. Here any part of any layer is
one separable filter away from the source, so no layer is ever stored whole. The first octave has
twice the image's size: its filters also interpolate, with one set of weights for even pixels and
one for odd.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from keysieve.core.arrays import Array

SIGMA = 1.6
ROWS = 4
"""A filter makes this many rows at once, which share their loads."""

_CAMERA_BLUR = 0.5
_LOST_WEIGHT = 4e-4  # What the tails that are cut off a filter may add up to.


class Filters(NamedTuple):
    """For each layer, (taps, ROWS) `weights` that reach `radii` pixels back in the source.

    Column n makes output row n from the rows of the source. The first `zoom` columns also make
    neighbouring output pixels from a row.
    """

    weights: Array
    radii: Array
    zoom: int


def _gaussian(sigma: float) -> Array:
    return cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma).ravel()


def _phases(kernel: Array, zoom: int) -> Array:
    """(zoom, 2 radius + 1) weights of the source's pixels, each row with a sum of one."""
    if zoom == 2:
        kernel = np.pad(np.convolve(kernel, [0, 0.25, 0.75, 0.75, 0.25]), 4 - len(kernel) // 2 % 2)
        phases = np.stack([kernel, np.roll(kernel, -1)])[:, ::-2]
    else:
        phases = kernel[None]
    tails = np.cumsum((phases + phases[:, ::-1]).mean(axis=0))
    cut = min(int(np.searchsorted(tails, _LOST_WEIGHT)), phases.shape[1] // 2)
    phases = phases[:, cut : phases.shape[1] - cut]
    return np.asarray(phases / phases.sum(axis=1, keepdims=True))


def _tabled(layers: list[Array], step: int = 1) -> Filters:
    """Lay out each layer's phases, for outputs that lie `step` rows of the source apart."""
    zoom, widths = len(layers[0]), np.array([phases.shape[1] for phases in layers])
    weights = np.zeros((len(layers), widths.max() + (ROWS - 1) // zoom * step, ROWS), np.float32)
    for table, phases, width in zip(weights, layers, widths, strict=True):
        for row in range(ROWS):
            table[row // zoom * step :, row][:width] = phases[row % zoom]
    return Filters(weights, widths // 2, zoom)


@cache
def octave_filters(layers: int, zoom: int) -> tuple[Filters, Filters]:
    """The filters of an octave's `layers` + 3 layers, and that of the next octave's source."""
    sigmas = SIGMA * 2 ** (np.arange(layers + 3) / layers)
    kernels = [_gaussian(np.sqrt(SIGMA**2 - (2 * _CAMERA_BLUR) ** 2)) if zoom == 2 else np.ones(1)]
    for added in np.sqrt(np.diff(sigmas**2)):
        kernels.append(np.convolve(kernels[-1], _gaussian(added)))
    phases = [_phases(kernel, zoom) for kernel in kernels]
    return _tabled(phases), _tabled([phases[layers][:1]], step=2 // zoom)
