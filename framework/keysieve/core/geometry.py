"""Coordinate conventions, in one place.

Positions are (x, y) with the centre of the top-left pixel at (0, 0), as in OpenCV. Sizes are
(width, height). A keypoint's size is a diameter in pixels, and its angle is in degrees, clockwise
on the screen.
"""

from typing import TypeAlias

import cv2
import numpy as np

from keysieve.core.arrays import Array

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""
Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, all inclusive."""


def size_of(image: Array) -> Size:
    """Width and height of an image."""
    return image.shape[1], image.shape[0]


def fit_within(size: Size, max_size: int) -> Size:
    """Shrink `size` until its longer side is at most `max_size`; 0 means no limit."""
    if not max_size or max(size) <= max_size:
        return size
    scale = max_size / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(image: Array, size: Size) -> Array:
    """Resize an image, averaging pixels so that shrinking does not alias."""
    if size == size_of(image):
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def rescale_points(xy: Array, source: Size, target: Size) -> Array:
    """Follow (N, 2) positions through a resize from `source` to `target`."""
    return np.asarray((xy + 0.5) * np.divide(target, source) - 0.5, np.float32)


def project(xy: Array, homography: Array) -> Array:
    """Map (N, 2) positions through a 3x3 homography. Points on its horizon go very far away."""
    mapped = np.asarray(xy, np.float64) @ homography[:, :2].T + homography[:, 2]
    depth = mapped[:, 2:]
    return np.asarray(mapped[:, :2] / np.where(np.abs(depth) < 1e-30, 1e-30, depth))


def corners(size: Size) -> Array:
    """The four corner pixels of an image, clockwise from the top left."""
    right, bottom = size[0] - 1, size[1] - 1
    return np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]], np.float64)


def inside(xy: Array, box: Box) -> Array:
    """Mask of the positions that lie in `box`."""
    return np.asarray(((xy >= box[:2]) & (xy <= box[2:])).all(axis=1))


def frame(size: Size) -> Box:
    """The box that an image covers."""
    return -0.5, -0.5, size[0] - 0.5, size[1] - 0.5
