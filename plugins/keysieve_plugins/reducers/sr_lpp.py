"""Locality preserving projections by spectral regression (Cai, He and Han, 2007)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Matrix, option
from keysieve_plugins.reducers._base import Local, Projection


@dataclass
class SrLpp(Projection, Local):
    """Embeds the neighbour graph, then learns that embedding by ridge regression."""

    name: ClassVar[str] = "sr_lpp"

    ridge: float = option(0.1, "Penalty on the squared length of each axis", minimum=0.001)

    def coefficients(self, products: Array) -> Array:
        from scipy.linalg import solve

        from keysieve_plugins.reducers._rows import centred, neighbour_graph

        if np.ptp(products) < 1e-6:
            return products[:, :0]
        graph = neighbour_graph(products, self.neighbours, self.width)
        responses = graph_embedding(graph, min(self.dimensions, len(products) - 1))
        system = centred(products)
        system[np.diag_indices_from(system)] += self.ridge
        responses -= responses.mean(axis=0)
        return np.asarray(solve(system.T, responses, overwrite_a=True, assume_a="gen"))


def graph_embedding(graph: Matrix, count: int) -> Array:
    """The (N, count) solutions of W y = l D y with the largest l, other than the constant one."""
    from keysieve_plugins.reducers._rows import leading_eigenvectors

    roots = np.sqrt(graph.sum(axis=1))
    normalised = (graph / roots / roots[:, None]).astype(np.float32).toarray()
    # Eigenvalues lie in [-1, 1], so lowering the constant solution's by 3 puts it last. Dropping
    # the first would not do: a graph in several pieces has as many solutions with l = 1.
    constant = (roots / np.linalg.norm(roots)).astype(np.float32)
    normalised -= np.outer(3 * constant, constant)
    return np.asarray(leading_eigenvectors(normalised, count)[1] / roots[:, None], np.float32)
