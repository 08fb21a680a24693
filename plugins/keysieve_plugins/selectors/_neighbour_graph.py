"""Which of an image's points the other images of a collection confirm."""

from typing import Self

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Photo,
    PointTable,
    Record,
    WordPoints,
    nested,
    unnested,
)
from keysieve_plugins.encoders.rootsift import RootSift

_SEARCH = RootSift()
WORDS = _SEARCH.words

CANDIDATES = 60
MIN_INLIERS = 8


class NeighbourGraph:
    """An index and the geometry of the images that may serve as evidence."""

    def __init__(self, record: Record, candidates: int, min_inliers: int) -> None:
        self.record, self._candidates, self._min_inliers = record, candidates, min_inliers
        self._search = _SEARCH.searcher(unnested("index", record))
        self._table = PointTable(unnested("points", record))

    @classmethod
    def gather(
        cls, collection: Collection, candidates: int = CANDIDATES, min_inliers: int = MIN_INLIERS
    ) -> Self:
        """Index a collection."""

        def code(photo: Photo) -> Record:
            return _SEARCH.encode(collection.features(photo), collection.context(photo))

        def points(photo: Photo) -> WordPoints:
            words = collection.context(photo).words(WORDS).ids
            return WordPoints.of(collection.features(photo), words)

        record = {
            **nested("index", _SEARCH.build(collection.map(code, collection.photos))),
            **nested("points", PointTable.build(collection.map(points, collection.photos))),
            "keys": np.array([photo.key for photo in collection.photos], np.bytes_),
        }
        return cls(record, candidates, min_inliers)

    def neighbours(self, features: Features, context: Context) -> dict[int, Array]:
        """The most similar other images in order, each with the points that it confirms.

        An image confirms the points that agree with it in word and geometry, if there are enough.
        """
        scores = self._search(_SEARCH.encode(features, context))
        others = np.flatnonzero(self.record["keys"] != context.key.encode())
        points = WordPoints.of(features, context.words(WORDS).ids)
        similar = others[np.argsort(-scores[others], kind="stable")[: self._candidates]]
        found = {image: self._table.inliers(points, image) for image in similar.tolist()}
        return {
            n: rows if len(rows) >= self._min_inliers else rows[:0] for n, rows in found.items()
        }

    def confirmations(self, features: Features, context: Context) -> Array:
        """For each point, how many other images confirm it."""
        counts = np.zeros(len(features), np.int32)
        for rows in self.neighbours(features, context).values():
            counts[rows] += 1
        return counts
