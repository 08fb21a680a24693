"""No reduction."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Matrix, Record, Reducer


@dataclass
class NoReducer(Reducer):
    """Leaves the encoder's vectors as they are."""

    name: ClassVar[str] = "none"
    is_identity: ClassVar[bool] = True

    def fit(self, vectors: Matrix, rng: np.random.Generator) -> Record:
        return {}

    def transform(self, vectors: Matrix, state: Record) -> Array:
        return np.asarray(vectors if isinstance(vectors, np.ndarray) else vectors.toarray())
