"""Sharp corners, spread over the image: the points that two views agree on most exactly."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector, option, rescale_points, size_of
from keysieve_plugins.selectors.balanced import balance

_LEVELS = 10  # Half an octave apart, from a sigma of one pixel.
_WORKING_SIGMA = 1.5
_FAINT = 0.02


@dataclass
class Corners(Selector):
    """As `balanced`, with each point's sharpness as a corner in place of its response."""

    name: ClassVar[str] = "corners"
    ranks_only: ClassVar[bool] = True
    spread: float = option(
        0.04, "How far a point crowds others, as a share of the longer side.", minimum=0, maximum=1
    )

    def needs(self) -> Needs:
        return Needs(image=True, columns=("size",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        sizes = np.maximum(features.column("size"), 1)
        strengths = sharpness(context.image(), features.xy, sizes / 2) / np.sqrt(sizes)
        return balance(features, strengths, self.spread, context.limit)


def sharpness(image: Array, xy: Array, sigmas: Array) -> Array:
    """At each point's scale: the Hessian's score times Shi and Tomasi's, over the contrast."""
    pixels, scores = image.astype(np.float32) / 255, np.zeros(len(xy))
    levels = np.clip(np.round(2 * np.log2(sigmas)), 0, _LEVELS - 1)
    for level in np.unique(levels):
        shrinkage = max(1, 2 ** (level / 2) / _WORKING_SIGMA)
        size = tuple(max(1, round(side / shrinkage)) for side in size_of(image))
        small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        at = rescale_points(xy[levels == level], size_of(image), size_of(small))
        blob, corner, contrast = _measures(small, 2 ** (level / 2) / shrinkage, at)
        scores[levels == level] = blob * corner / (contrast + _FAINT)
    return scores


def _measures(image: Array, sigma: float, xy: Array) -> Array:
    """The three measures at some points, each in grey levels."""
    from scipy.ndimage import map_coordinates

    def blurred(values: Array, width: float) -> Array:
        return cv2.GaussianBlur(values, (0, 0), width * sigma)

    def derivative(values: Array, x: int, y: int) -> Array:
        return cv2.Sobel(values, cv2.CV_32F, x, y, ksize=3 if x and y else 1)

    def at(values: Array) -> Array:
        return np.asarray(map_coordinates(values, xy.T[::-1], order=1, mode="nearest"))

    smooth, fine = blurred(image, 1), blurred(image, 0.7)
    xx, across, yy = (at(derivative(smooth, x, 2 - x)) for x in (2, 1, 0))
    hessian = (xx * yy - (across / 4) ** 2) * sigma**4
    dx, dy = derivative(fine, 1, 0), derivative(fine, 0, 1)
    a, b, c = (at(blurred(each, 1.5)) * (sigma / 2) ** 2 for each in (dx * dx, dx * dy, dy * dy))
    least_eigenvalue = (a + c) / 2 - np.hypot((a - c) / 2, b)
    variance = at(blurred(image * image, 6)) - at(blurred(image, 6)) ** 2
    return np.asarray(np.sqrt(np.maximum([hessian, least_eigenvalue, variance], 1e-7)))
