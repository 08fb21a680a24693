"""An image's octaves, in which keypoints are located and described."""

import threading
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import cv2
import numpy as np

from keysieve.compute.sift.filters import ROWS, SIGMA, Filters, octave_filters
from keysieve.compute.threads import parallel_map
from keysieve.core.arrays import Array
from keysieve.core.features import Features
from keysieve.core.geometry import Size, size_of

_SMALLEST_SIDE = 11  # A keypoint lies at least five pixels from the border.
_STRIP, _BATCH = 512, 128  # The columns, and the points to describe, in one thread's task.
_OVERRUN = 32  # How far past a row's end whole vectors may reach.
_SHIFT = 0.25  # Doubling the image takes x to 2x + 0.5.


class Octave(NamedTuple):
    """Layers of `size` that `filters` make from `source`, which has `pad` more pixels all round."""

    source: Array
    pad: int
    filters: Filters
    size: Size


class _Scratch(threading.local):
    """A thread's float32 buffers. They are used again, as fresh memory costs more than the work."""

    def __init__(self) -> None:
        self._flat: dict[str, Array] = {}

    def __call__(self, name: str, *shape: int) -> Array:
        """A buffer whose rows start on cache lines, and hold an odd number of them."""
        shape = *shape[:-1], (-(-shape[-1] // 16) | 1) * 16
        if len(self._flat.get(name, ())) < (size := prod(shape)):
            flat = np.zeros(size + 16, np.float32)
            self._flat[name] = flat[-flat.ctypes.data % 64 // 4 :]
        return self._flat[name][:size].reshape(shape)


_scratch = _Scratch()


def _octaves(image: Array, layers: int) -> Iterator[Octave]:
    from keysieve.compute.sift._blur import blur

    zoom, (width, height) = 2, size_of(image)
    while min(width, height) * zoom >= _SMALLEST_SIDE:
        filters, onward = octave_filters(layers, zoom)
        pad = int(filters.radii.max()) + _OVERRUN
        border = cv2.BORDER_REFLECT if zoom == 2 else cv2.BORDER_REFLECT_101
        source = np.asarray(cv2.copyMakeBorder(image, pad, pad, pad, pad, border), np.float32)
        yield Octave(source, pad, filters, (width * zoom, height * zoom))

        step, radius = 2 // zoom, int(onward.radii[0])
        scratch, band = _scratch("rows", 2, ROWS * 4, source.shape[1])
        image = _scratch("next", height // step, width // step)[:, : width // step]
        for top in range(0, len(image), len(band)):
            rows = image[top : top + len(band)]
            part = (pad, pad + top * step), (width, len(rows))
            blur(source, onward.weights[0], radius, 1, ROWS * step, *part, scratch, band)
            rows[:] = band[: len(rows), : image.shape[1] * step : step]
        zoom, (width, height) = 1, size_of(image)


class ScaleSpace:
    """SIFT's scale space of a grey uint8 image. The options are those of OpenCV's SIFT."""

    def __init__(
        self, image: Array, layers: int = 3, threshold: float = 0.04, edge_threshold: float = 10
    ) -> None:
        self._size, self._layers = size_of(image), layers
        self._limits = 255 * threshold / layers, float(edge_threshold)
        self._octaves = list(_octaves(image, layers))

    def locate(self) -> Features:
        """The keypoints from left to right, without descriptors."""
        strips = [
            (number, left, min(left + _STRIP, octave.size[0]))
            for number, octave in enumerate(self._octaves)
            for left in range(0, octave.size[0], _STRIP)
        ]
        found = parallel_map(lambda strip: self._locate_in(*strip), strips)
        table = np.concatenate([np.empty((0, 5), np.float32), *found])
        table = table[np.lexsort(table.T[3::-1])]
        # Refining can take two extrema to the same peak.
        table = table[np.diff(table, axis=0, prepend=-1).any(axis=1)]
        size, angle, response = np.ascontiguousarray(table.T[2:])
        xy, bare = np.ascontiguousarray(table[:, :2]), np.empty((len(table), 0), np.uint8)
        return Features(xy, bare, self._size, "l2", size, angle, response)

    def _locate_in(self, number: int, left: int, right: int) -> Array:
        """The x, y, size, angle and response of the keypoints in some columns of one octave."""
        from keysieve.compute.sift._extrema import BAND, RING, find_extrema
        from keysieve.compute.sift._gradients import DIRECTIONS, find_peaks, orient

        octave = self._octaves[number]
        width, count = right - left + 2 * octave.pad, (right - left) * octave.size[1] // 100
        buffers = (
            _scratch("rows", 3, BAND, width),
            _scratch("ring", (self._layers + 2) * RING, width),
        )
        while True:
            points = np.empty((count, 4))
            count = find_extrema(*octave, (left, right), *self._limits, *buffers, points)
            if count <= len(points):
                break
        votes = np.zeros((count, DIRECTIONS), np.float32)
        orient(octave, points[:count], *self._patch_buffers(octave), votes)
        rows, angles = np.empty(votes.size // 2, np.intp), np.empty(votes.size // 2, np.float32)
        count = find_peaks(votes, np.empty(DIRECTIONS), rows, angles)
        (x, y, layer, peak), scale = points[rows[:count]].T, 2.0 ** (number - 1)
        size = 2 * SIGMA * 2 ** (layer / self._layers) * scale
        columns = x * scale - _SHIFT, y * scale - _SHIFT, size, angles[:count] % 360, peak / 255
        return np.stack(columns, axis=1, dtype=np.float32)

    def _patch_buffers(self, octave: Octave) -> tuple[Array, Array]:
        """Room for the largest patch, and for its samples."""
        from keysieve.compute.sift._gradients import CELL

        side = int(5 * CELL * SIGMA * 2 ** (1 + 0.5 / self._layers))
        turned = int(side * 2**0.5) + 2 * ROWS
        patches = _scratch("rows", 3, turned, turned + 2 * octave.pad)
        return patches, _scratch("samples", 5, (side + 8) ** 2)

    def describe(self, keypoints: Features) -> Array:
        """(N, 128) uint8 descriptors. Each depends only on its own position, size and angle."""
        from keysieve.compute.sift._gradients import COPIES, describe

        descriptors = np.zeros((len(keypoints), 128), np.uint8)
        if not self._octaves:
            return descriptors
        levels = self._layers * np.log2(np.maximum(keypoints.column("size"), 1e-3) / SIGMA)
        numbers = np.clip((levels - 0.5) // self._layers, 0, len(self._octaves) - 1)
        layers = np.clip(levels - numbers * self._layers, 0, self._layers + 0.5)
        xy = (keypoints.xy + np.float64(_SHIFT)) * 2.0 ** (1 - numbers[:, None])
        points = np.column_stack([xy, layers, keypoints.column("angle")])

        def describe_rows(rows: Array) -> None:
            octave, out = self._octaves[int(numbers[rows[0]])], descriptors[rows]
            describe(
                octave,
                points[rows],
                *self._patch_buffers(octave),
                _scratch("sums", 9 * COPIES, 16),
                out,
            )
            descriptors[rows] = out

        octaves = (np.flatnonzero(numbers == number) for number in np.unique(numbers))
        batches = [rows[n : n + _BATCH] for rows in octaves for n in range(0, len(rows), _BATCH)]
        list(parallel_map(describe_rows, batches))
        return descriptors
