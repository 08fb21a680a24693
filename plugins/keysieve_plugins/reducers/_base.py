"""What the reducers share: their options, and the form of a linear projection."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from keysieve.api import Array, Matrix, Record, Reducer, option


@dataclass
class Sized(Reducer, ABC):
    """A reducer to a chosen number of dimensions."""

    dimensions: int = option(128, "Dimensions kept, or as many as the data has", minimum=1)


@dataclass
class Local(Sized, ABC):
    """A reducer that keeps each image near its nearest neighbours."""

    neighbours: int = option(5, "Nearest images that each is linked to", minimum=1)
    width: float = option(1.0, "t in a link's weight, exp(-squared distance / t)", minimum=0.1)


@dataclass
class Projection(Sized, ABC):
    """Centres vectors and projects them on axes that are sums of the centred training rows."""

    @abstractmethod
    def coefficients(self, products: Array) -> Array:
        """(N, R) shares of each centred row in each axis, from the rows' (N, N) inner products."""

    def fit(self, vectors: Matrix, rng: np.random.Generator) -> Record:
        from keysieve_plugins.reducers._rows import inner_products, training_rows

        vectors = training_rows(vectors, rng)
        shares = self.coefficients(inner_products(vectors))
        mean = vectors.mean(axis=0)
        if not shares.size:
            # The rows are all alike: their own direction is the only one there is.
            return {"axes": mean[:, None].astype(np.float32), "offset": np.zeros(1, np.float32)}
        # Centring the shares centres the rows, which can then stay sparse.
        axes = vectors.T @ (shares - shares.mean(axis=0)).astype(np.float32)
        return {"axes": axes, "offset": (mean @ axes).astype(np.float32)}

    def transform(self, vectors: Matrix, state: Record) -> Array:
        from keysieve_plugins.reducers._rows import filled

        # A zero row stays zero, or images without keypoints would all resemble something.
        return np.asarray((vectors @ state["axes"] - state["offset"]) * filled(vectors)[:, None])
