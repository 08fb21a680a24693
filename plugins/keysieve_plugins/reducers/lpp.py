"""Locality preserving projections (He and Niyogi, 2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, option
from keysieve_plugins.reducers._base import Local, Projection


@dataclass
class Lpp(Projection, Local):
    """Keeps the directions along which neighbouring images differ least."""

    name: ClassVar[str] = "lpp"

    components: int = option(
        512, "Principal components searched for those directions; at least `dimensions`", minimum=1
    )

    def coefficients(self, products: Array) -> Array:
        from scipy.linalg import eigh

        from keysieve_plugins.reducers._rows import neighbour_graph, principal_components

        # X'DX is singular with more columns than rows, so the problem is posed after a PCA.
        basis, lengths = principal_components(products, max(self.components, self.dimensions))
        if not basis.size:
            return basis
        graph = neighbour_graph(products, self.neighbours, self.width)
        spread = basis.T @ (graph.sum(axis=1)[:, None] * basis)
        _, directions = eigh(spread - basis.T @ (graph @ basis), spread)
        return np.asarray(basis / lengths**2 @ directions[:, : self.dimensions])
