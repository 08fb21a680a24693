"""The stability criterion of Wei, Zhang and Zhou."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from keysieve.api import (
    Array,
    Context,
    Features,
    Needs,
    Selector,
    option,
    rescale_points,
    resize,
    size_of,
)


@dataclass
class Stability(Selector):
    """Keeps points that are found again in a blurred, a rescaled and a noisy copy."""

    name: ClassVar[str] = "stability"
    neighbourhood: float = option(3.0, "Side of the square searched, in pixels.", minimum=0)
    blur: float = option(1.0, "Sigma of the blurred copy.", minimum=0.01)
    scale: float = option(0.8, "Scale of the rescaled copy.", minimum=0.05, maximum=4)
    noise: float = option(0.01, "Share of salt-and-pepper pixels.", minimum=0, maximum=1)
    copies: int = option(3, "Copies that must show the point.", minimum=1, maximum=3)

    def needs(self) -> Needs:
        return Needs(redetection=True, descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return features.strongest_first(np.flatnonzero(self.is_stable(features, context)))

    def is_stable(self, features: Features, context: Context) -> Array:
        image = context.image()
        sightings = np.zeros(len(features), int)
        for copy in self.disturbed_copies(image, context.rng):
            found = rescale_points(context.detect(copy).xy, size_of(copy), size_of(image))
            sightings += has_neighbour(features.xy, found, self.neighbourhood / 2)
        return sightings >= self.copies

    def disturbed_copies(self, image: Array, rng: np.random.Generator) -> Iterator[Array]:
        yield cv2.GaussianBlur(image, (0, 0), self.blur)
        width, height = (max(1, round(side * self.scale)) for side in size_of(image))
        yield resize(image, (width, height))
        yield salt_and_pepper(image, self.noise, rng)


def salt_and_pepper(image: Array, share: float, rng: np.random.Generator) -> Array:
    """A copy with `share` of its pixels set to black or white."""
    noisy = image.copy()
    pixels = rng.choice(image.size, round(share * image.size), replace=False)
    noisy.flat[pixels] = 255 * rng.integers(2, size=len(pixels))
    return noisy


def has_neighbour(xy: Array, others: Array, reach: float) -> Array:
    """Mask of the positions with one of `others` at most `reach` away in both x and y."""
    from scipy.spatial import KDTree

    distances, _ = KDTree(others).query(xy, p=np.inf, distance_upper_bound=reach + 1)
    return np.asarray(distances <= reach)
