"""An index to search: an encoder's, then optionally a reducer and spatial re-ranking."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from keysieve.compute.verification import PointTable, WordPoints
from keysieve.contracts.context import Context, Fittable, Needs
from keysieve.contracts.encoders import Encoder, Searcher
from keysieve.contracts.plugin import blaming
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.vocabulary import Words
from keysieve.core.arrays import Array, Record, checked_record, nested, numbers, unnested
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features

VERIFIED_FROM = 6  # Fewer inliers happen by chance.
_QUERY_WORDS = Words(2)


class Ranking(NamedTuple):
    """The database's indices, best first; and by index, each image's score and inliers.

    A re-ranked image's score is its inliers, plus the encoder's score as a fraction.
    """

    order: Array
    scores: Array
    inliers: Array


@dataclass
class Reranker(Fittable):
    """Checks the top results geometrically."""

    kind = "stage"
    name = "rerank"
    depth: int = 0
    words = Words()

    def needs(self) -> Needs:
        return Needs(words=(self.words,) if self.depth else ())

    def points(self, features: Features, context: Context) -> WordPoints:
        words = context.words(_QUERY_WORDS if context.is_query else self.words)
        return WordPoints.of(features, words.ids)

    def inliers(self, order: Array, query: WordPoints, table: PointTable) -> Array:
        """For each image, its inliers if it is among the top of `order` and has enough; else 0."""
        counts, top = np.zeros(len(order), np.int32), order[: self.depth]
        counts[top] = [len(table.inliers(query, image)) for image in top]
        return np.where(counts < VERIFIED_FROM, 0, counts)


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

    with blaming(encoder):
        index = nested("codes", checked_record(encoder.build(codes()), "build"))
    return index | nested("points", PointTable.build(points)) if points else index


def reduce_index(
    index: Record, reducer: Reducer, training_rows: Array, rng: np.random.Generator
) -> dict[str, Any]:
    """Replace a vector index's rows by reduced ones, fitting on `training_rows` alone."""
    from keysieve.compute.cosine_index import open_index, unit_rows

    full = open_index(unnested("codes", index))
    vectors = full.matrix()
    with blaming(reducer):
        state = checked_record(reducer.fit(vectors[training_rows], rng), "fit")
        wanted = "from transform a dense 2-D array with one row for each vector"
        reduced = numbers(reducer.transform(vectors, state), "biuf", 2, wanted)
        if len(reduced) != vectors.shape[0]:
            raise KeysieveError(f"it must return {wanted}, not {len(reduced)} rows")
    return {
        **nested("codes", {"vectors": unit_rows(reduced)}),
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


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """Ranks the database for a query. Equal scores fall in the order `tiebreak`."""

    encoder: Encoder
    scores: Searcher
    reranker: Reranker
    table: PointTable | None
    tiebreak: Array

    @classmethod
    def open(
        cls, index: Record, encoder: Encoder, reducer: Reducer, reranker: Reranker, tiebreak: Array
    ) -> Self:
        """Make the arrays of an index ready for queries."""
        with blaming(encoder):
            if not callable(scores := encoder.searcher(unnested("codes", index))):
                raise KeysieveError("searcher must return a function from a code to scores")
        if not reducer.is_identity:
            scores = _reducing(scores, index, reducer)
        table = PointTable(unnested("points", index)) if reranker.depth else None
        return cls(encoder, scores, reranker, table, tiebreak)

    def search(self, code: Record, points: WordPoints | None) -> Ranking:
        """Score every image, and verify the best if there are points to do it with."""
        with blaming(self.encoder):
            wanted = "from its searcher one score, not NaN, per database image"
            scores = numbers(self.scores(code), "biuf", 1, wanted)
            if scores.shape != self.tiebreak.shape or np.isnan(scores).any():
                raise KeysieveError(f"it must return {wanted}")
        scores = scores.astype(float)
        order = self.tiebreak[np.argsort(-scores[self.tiebreak], kind="stable")]
        if self.table is None or points is None:
            return Ranking(order, scores, np.zeros(len(order), np.int32))
        inliers = self.reranker.inliers(order, points, self.table)
        scores = np.nan_to_num(scores)
        scores = inliers + scores / max(1, np.abs(scores).max())
        return Ranking(order[np.argsort(-scores[order], kind="stable")], scores, inliers)


def reduction(
    index: Record, reducer: Reducer, *, is_stored: bool = False
) -> Callable[[Record], Record]:
    """What turns an encoder's code into one of the index that `reduce_index` made."""
    from keysieve.compute.cosine_index import open_index

    full, state = open_index(unnested("model.weights", index)), unnested("model.reducer", index)
    return lambda code: {"vector": reducer.transform(full.row(code, is_stored=is_stored), state)[0]}


def _reducing(scores: Searcher, index: Record, reducer: Reducer) -> Searcher:
    reduced = reduction(index, reducer)
    return lambda code: scores(reduced(code))
