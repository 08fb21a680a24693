"""Cameras and their poses, in COLMAP's conventions: x right, y down, z forward."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.geometry import Size

_PINHOLES = ("SIMPLE_PINHOLE", "PINHOLE")
_NOMINAL_SIZE = 1024


class Pose(NamedTuple):
    """Takes a point X of the world to `rotation @ X + translation` in a camera's frame."""

    rotation: Array
    translation: Array

    @property
    def centre(self) -> Array:
        """Where the camera is."""
        return np.asarray(-self.rotation.T @ self.translation)

    def apply(self, points: Array) -> Array:
        """(N, 3) points of the world, in the camera's frame."""
        return np.asarray(points @ self.rotation.T + self.translation)

    def seen_from(self, first: "Pose") -> "Pose":
        """This pose, with the frame of `first` as the world."""
        rotation = self.rotation @ first.rotation.T
        return Pose(rotation, self.translation - rotation @ first.translation)


def pixel_scale(size: Size) -> float:
    """Tolerances are in pixels of an image of at most 1,024; this is one of those in `size`."""
    return max(1.0, max(size) / _NOMINAL_SIZE)


@dataclass(frozen=True)
class Camera:
    """The intrinsics of one photograph. Models with distortion need pycolmap.

    Attributes:
        model: COLMAP's name for it, such as "PINHOLE".
        params: The model's parameters, in COLMAP's order and pixel convention.
        from_photo: The two rows of the affine map from keysieve's positions to the camera's
            pixels. It undoes EXIF rotation and resizing, and adds COLMAP's half pixel.
    """

    model: str
    size: Size
    params: tuple[float, ...]
    from_photo: tuple[float, ...] = (1, 0, 0.5, 0, 1, 0.5)

    def pixels(self, xy: Array) -> Array:
        """(N, 2) keypoint positions in the camera's own pixels."""
        affine = np.reshape(self.from_photo, (2, 3))
        return np.asarray(np.asarray(xy, np.float64) @ affine[:, :2].T + affine[:, 2])

    def rays(self, xy: Array) -> Array:
        """Where each keypoint's ray meets the plane z = 1; NaN for one that never does."""
        return self._unprojected(self.pixels(xy))

    @property
    def pixel(self) -> float:
        """The length on that plane of a pixel at the middle, in an image of at most 1,024."""
        middle, *steps = self._unprojected(np.divide(self.size, 2) + np.eye(3, 2, -1))
        return float(np.linalg.norm(steps - middle, axis=1).mean()) * pixel_scale(self.size)

    def _unprojected(self, pixels: Array) -> Array:
        if self.model in _PINHOLES:
            return np.asarray((pixels - self.params[-2:]) / self.params[:-2])
        import pycolmap

        width, height = self.size
        camera = pycolmap.Camera(model=self.model, width=width, height=height, params=self.params)
        return np.asarray(camera.cam_from_img(pixels)).reshape(-1, 2)
