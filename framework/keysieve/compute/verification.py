"""Geometric verification of shared words, after Philbin et al. (CVPR 2007)."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from keysieve.core.arrays import Array, Record
from keysieve.core.features import Features

_TOLERANCE = 0.012  # Of an image's longer side: an affine map only approximates two views.


class WordPoints(NamedTuple):
    """An image's keypoints sorted by word, one entry for each word of each keypoint.

    Attributes:
        geometry: (N, 2) complex64: the position, and the size turned by the angle, or 0 if
            either is unknown. Both are in units of the image's longer side.
        rows: The keypoint that each entry stands for.
    """

    words: Array
    geometry: Array
    rows: Array

    @classmethod
    def of(cls, features: Features, words: Array) -> Self:
        """From features and the (N, count) ids of their words."""
        geometry = np.zeros((len(features), 2), np.complex64)
        geometry[:, 0] = features.xy[:, 0] + 1j * features.xy[:, 1]
        if features.size is not None and features.angle is not None:
            geometry[:, 1] = features.size * np.exp(1j * np.radians(features.angle))
        geometry /= max(features.image_size)
        order = np.argsort(words, axis=None, kind="stable")
        rows = order // words.shape[1]
        return cls(words.ravel()[order].astype(np.int32), geometry[rows], rows)


class PointTable:
    """The `WordPoints` of many images, end to end."""

    def __init__(self, record: Record) -> None:
        self._starts, self._words = record["starts"], record["words"]
        self._geometry = record["geometry"]

    @staticmethod
    def build(images: Iterable[WordPoints]) -> Record:
        """The arrays from which a table is made."""
        words, geometry, starts = bytearray(), bytearray(), [0]
        for image in images:
            words += image.words.tobytes()
            geometry += image.geometry.tobytes()
            starts.append(starts[-1] + len(image.words))
        return {
            "starts": np.array(starts, np.int64),
            "words": np.frombuffer(words, np.int32),
            "geometry": np.frombuffer(geometry, np.complex64).reshape(-1, 2),
        }

    def words(self, image: int) -> Array:
        """The words of one image's entries, in rising order."""
        return np.asarray(self._words[self._starts[image] : self._starts[image + 1]])

    def inliers(self, query: WordPoints, image: int) -> Array:
        """The query's keypoints whose words agree with those of `image` on one affine map."""
        from keysieve.compute._inliers import affine_inliers

        part = slice(self._starts[image], self._starts[image + 1])
        arrays = [query.words, query.geometry, self._words[part], self._geometry[part]]
        views = [array.view() for array in arrays]
        for view in views:
            view.flags.writeable = False  # numba would compile writable arrays separately.
        entries = affine_inliers(views[0], views[1], views[2], views[3], _TOLERANCE)
        return np.unique(query.rows[entries])
