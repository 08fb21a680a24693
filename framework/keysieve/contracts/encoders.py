"""An encoder builds an index of the database that scores queries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from keysieve.contracts.context import Context, Fittable
from keysieve.core.arrays import Array, Record, numbers
from keysieve.core.features import Features

Searcher: TypeAlias = Callable[[Record], Array]
"""Takes a query's code and gives one score per database image; higher is better."""


class Encoder(Fittable, ABC):
    """Encodes each image, then builds an index from the codes."""

    kind: ClassVar[str] = "encoder"

    def uses_keypoints(self) -> bool:
        """False if it ignores the features, in which case any selector is refused."""
        return True

    def uses_weights(self) -> bool:
        """Whether it honours `context.weights`; if not, a selector that gives any is refused."""
        return False

    @abstractmethod
    def encode(self, features: Features, context: Context) -> Record:
        """One image's code, from its kept features, of which there may be none."""

    @abstractmethod
    def build(self, codes: Iterable[Record]) -> Record:
        """The index, from the codes of the database in order. `codes` can be read only once.

        Start a name with "model." if the array's size doesn't grow with the number of images:
        it then counts towards `model_bytes` and not `index_bytes`.
        """

    @abstractmethod
    def searcher(self, index: Record) -> Searcher:
        """A function that scores queries against `index`, safe to call from several threads."""


@dataclass(frozen=True, eq=False)
class Histogram:
    """A sparse vector of `length` bins, given as the word of each keypoint.

    Counts are weighted by the database's IDF. With `weights`, one for each keypoint, those are
    summed in place of counts and no IDF is used.
    """

    words: Array
    length: int
    weights: Array | None = None


class VectorEncoder(Encoder):
    """Gives one vector per image. These share a cosine index, and reducers apply to them."""

    @abstractmethod
    def vector(self, features: Features, context: Context) -> Array | Histogram:
        """A 1-D array of a fixed length, or a histogram."""

    def encode(self, features: Features, context: Context) -> Record:
        vector = self.vector(features, context)
        if isinstance(vector, Histogram):
            return {"words": vector.words, "length": vector.length, "weights": vector.weights}
        vector = numbers(vector, "biuf", 1, "a 1-D array of numbers, or a Histogram")
        return {"vector": np.asarray(vector, np.float32)}

    def build(self, codes: Iterable[Record]) -> Record:
        from keysieve.compute.cosine_index import build_index

        return build_index(codes)

    def searcher(self, index: Record) -> Searcher:
        from keysieve.compute.cosine_index import open_index

        return open_index(index).scores
