"""A reducer shortens the vectors of a vector encoder."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Array, Matrix, Record


class Reducer(Plugin, ABC):
    """Fitted on the database's vectors, less those of query images."""

    kind: ClassVar[str] = "reducer"
    is_identity: ClassVar[bool] = False
    """True only for `none`, which leaves histograms in their inverted index."""

    @abstractmethod
    def fit(self, vectors: Matrix, rng: np.random.Generator) -> Record:
        """Learn the reduction, as named arrays and JSON values."""

    @abstractmethod
    def transform(self, vectors: Matrix, state: Record) -> Array:
        """Dense, shorter rows. The framework normalises them and compares them by cosine."""
