"""Which of an image's points the other images of a collection confirm."""

from functools import cached_property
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
    Searcher,
    WordPoints,
    Words,
    nested,
    unnested,
)
from keysieve_plugins.encoders.rootsift import RootSift

_SEARCH = RootSift()
WORDS = _SEARCH.words
TWO_WORDS = Words(2)

CANDIDATES = 60
MIN_INLIERS = 8


class NeighbourGraph:
    """An index and the geometry of the images that may serve as evidence."""

    def __init__(self, record: Record, candidates: int, min_inliers: int) -> None:
        self.record, self._candidates, self.min_inliers = record, candidates, min_inliers
        self.table = PointTable(unnested("points", record))

    @cached_property
    def _search(self) -> Searcher:
        return _SEARCH.searcher(unnested("index", self.record))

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

    def row_of(self, key: str) -> int | None:
        """The place of the image with this content, if the graph has it."""
        return next(iter(np.flatnonzero(self.record["keys"] == key.encode()).tolist()), None)

    def similar(self, features: Features, context: Context) -> list[int]:
        """The other images that are worth verifying, most similar first."""
        scores = self._search(_SEARCH.encode(features, context))
        others = np.flatnonzero(self.record["keys"] != context.key.encode())
        return [*others[np.argsort(-scores[others], kind="stable")[: self._candidates]].tolist()]

    def neighbours(self, features: Features, context: Context) -> dict[int, Array]:
        """The most similar other images in order, each with the points that it confirms.

        An image confirms the points that agree with it in word and geometry, if there are enough.
        """
        points = WordPoints.of(features, context.words(WORDS).ids)
        found = {n: self.table.inliers(points, n) for n in self.similar(features, context)}
        return {n: rows if len(rows) >= self.min_inliers else rows[:0] for n, rows in found.items()}

    def confirmations(self, features: Features, context: Context) -> Array:
        """For each point, how many other images confirm it."""
        counts = np.zeros(len(features), np.int32)
        for rows in self.neighbours(features, context).values():
            counts[rows] += 1
        return counts
