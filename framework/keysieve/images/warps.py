"""Synthetic views of a photograph, whose geometry is known exactly."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.geometry import Size, corners, resize, size_of


def _scaling(source: Size, target: Size) -> Array:
    sx, sy = np.divide(target, source)
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True)
class Warp:
    """A recipe for another view: a homography, then blur, a change of light, and noise."""

    source_size: Size
    size: Size
    matrix: tuple[float, ...]
    blur: float
    gamma: float
    noise: float
    seed: int

    @classmethod
    def random(
        cls, source_size: Size, rng: np.random.Generator, *, strength: float = 1.0, size: Size
    ) -> Self:
        """Draw a view `size` pixels large; `strength` 0 is a plain resize, 1 a hard change."""
        target = corners(size)
        centre = target.mean(axis=0)
        turn = np.radians(rng.uniform(-60, 60) * strength)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        zoom = rng.uniform(0.4, 1.2) ** strength
        perspective = rng.uniform(-0.17, 0.17, (4, 2)) * size * strength
        target = (target + perspective - centre) @ rotation * zoom + centre
        matrix = cv2.getPerspectiveTransform(
            corners(source_size).astype(np.float32), target.astype(np.float32)
        )
        return cls(
            source_size,
            size,
            tuple(matrix.ravel().tolist()),
            blur=float(rng.uniform(0, 1.5) * strength),
            gamma=float(np.exp(rng.uniform(-0.5, 0.5) * strength)),
            noise=float(rng.uniform(0, 5) * strength),
            seed=int(rng.integers(2**32)),
        )

    @classmethod
    def resizing(cls, source_size: Size, size: Size) -> Self:
        """The whole image at another size, and otherwise unchanged."""
        return cls(
            source_size, size, tuple(_scaling(source_size, size).ravel().tolist()), 0, 1, 0, 0
        )

    @property
    def homography(self) -> Array:
        """The 3x3 map from positions in the source to positions in the view."""
        return np.reshape(self.matrix, (3, 3))

    def apply(self, image: Array) -> Array:
        """Render the view of a grey or colour image."""
        # warpPerspective only interpolates, so a much larger source is shrunk first.
        small = resize(image, self.size)
        enlarge = _scaling(size_of(small), self.source_size)
        view = cv2.warpPerspective(small, self.homography @ enlarge, self.size)
        if self.blur > 0:
            view = cv2.GaussianBlur(view, (0, 0), self.blur)
        light = (255 * (np.arange(256) / 255) ** self.gamma).astype(np.float32)
        noise = np.random.default_rng(self.seed).standard_normal(view.shape, np.float32)
        return np.asarray(
            np.clip(cv2.LUT(view, light) + self.noise * noise, 0, 255).round(), np.uint8
        )
