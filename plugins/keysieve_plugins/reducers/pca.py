"""Principal component analysis, solved on the rows' inner products."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, option
from keysieve_plugins.reducers._base import Projection


@dataclass
class Pca(Projection):
    """Keeps the directions in which the database's vectors vary most."""

    name: ClassVar[str] = "pca"

    whiten: bool = option(False, "Give every kept direction the same variance")

    def coefficients(self, products: Array) -> Array:
        from keysieve_plugins.reducers._rows import principal_components

        vectors, lengths = principal_components(products, self.dimensions)
        if self.whiten:
            return np.asarray(vectors / lengths**2 * (len(products) - 1) ** 0.5)
        return np.asarray(vectors / lengths)
