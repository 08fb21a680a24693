"""A whole search engine: an encoder, then optionally a reducer and spatial re-ranking."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keysieve.arrays import Array, Record, nested, unnested
from keysieve.contracts.context import Context, Fittable, Needs
from keysieve.contracts.encoders import Encoder, Searcher
from keysieve.contracts.plugin import Plugin
from keysieve.contracts.reducers import Reducer
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.retrieval.verification import PointTable, WordPoints
from keysieve.vocabulary import Words

_VERIFIED_FROM = 6  # Fewer inliers happen by chance.


@dataclass
class Reranker(Fittable):
    """Moves the top results that a geometric check confirms to the front, most inliers first."""

    kind = "stage"
    name = "rerank"
    depth: int = 0
    words = Words()

    def needs(self) -> Needs:
        return Needs(words=(self.words,) if self.depth else ())

    def points(self, features: Features, context: Context) -> WordPoints:
        return WordPoints.of(features, context.words(self.words).ids)

    def reorder(self, ranking: Array, query: WordPoints, table: PointTable) -> Array:
        top = ranking[: self.depth]
        inliers = np.array([len(table.inliers(query, image)) for image in top])
        order = np.argsort(-np.where(inliers < _VERIFIED_FROM, 0, inliers), kind="stable")
        return np.concatenate([top[order], ranking[self.depth :]])


def build_index(
    encoder: Encoder, images: Iterable[tuple[Record, WordPoints | None]]
) -> dict[str, Any]:
    """The index of the database's codes, with their points if they are to be re-ranked."""
    points: list[WordPoints] = []

    def codes() -> Iterator[Record]:
        for code, geometry in images:
            if geometry is not None:
                points.append(geometry)
            yield code

    index = nested("codes", encoder.build(codes()))
    return index | nested("points", PointTable.build(points)) if points else index


def reduce_index(
    index: Record, reducer: Reducer, evidence: Array, rng: np.random.Generator
) -> dict[str, Any]:
    """Replace a vector index's rows by reduced ones, fitting on the rows `evidence` alone."""
    from keysieve.retrieval.vectors import open_index, unit_rows

    full = open_index(unnested("codes", index))
    vectors = full.matrix()
    state = reducer.fit(vectors[evidence], rng)
    return {
        **nested("codes", {"vectors": unit_rows(reducer.transform(vectors, state))}),
        **nested("model.reducer", state),
        **nested("model.weights", full.without_images()),
        **{name: value for name, value in index.items() if name.startswith("points.")},
    }


def index_sizes(index: Record, models: Sequence[Record]) -> dict[str, float]:
    """Bytes of per-image data, and of all that doesn't grow with the database."""
    sizes = {name: value.nbytes for name, value in index.items() if isinstance(value, np.ndarray)}
    shared = sum(size for name, size in sizes.items() if "model." in name)
    fitted = sum(getattr(value, "nbytes", 0) for model in models for value in model.values())
    return {"index_bytes": sum(sizes.values()) - shared, "model_bytes": shared + fitted}


class Engine:
    """Ranks the database for a query. Equal scores fall in the order `tiebreak`."""

    def __init__(
        self, index: Record, encoder: Encoder, reducer: Reducer, reranker: Reranker, tiebreak: Array
    ) -> None:
        self._encoder: Plugin = encoder
        self._scores = encoder.searcher(unnested("codes", index))
        if not reducer.is_identity:
            self._scores = _reducing(self._scores, index, reducer)
        self._reranker, self._tiebreak = reranker, tiebreak
        self._table = PointTable(unnested("points", index)) if reranker.depth else None

    def search(self, code: Record, points: WordPoints | None) -> tuple[Array, Array]:
        """The database's indices, best first, and each image's score before re-ranking."""
        scores = np.asarray(self._scores(code))
        if scores.shape != self._tiebreak.shape or np.isnan(scores).any():
            raise KeysieveError(
                f"encoder={self._encoder.name} must give one score, not NaN, per database image."
            )
        ranking = self._tiebreak[np.argsort(-scores[self._tiebreak].astype(float), kind="stable")]
        if self._table is not None and points is not None:
            ranking = self._reranker.reorder(ranking, points, self._table)
        return ranking, scores


def _reducing(scores: Searcher, index: Record, reducer: Reducer) -> Searcher:
    from keysieve.retrieval.vectors import open_index

    full, state = open_index(unnested("model.weights", index)), unnested("model.reducer", index)
    return lambda code: scores({"vector": reducer.transform(full.row(code), state)[0]})
