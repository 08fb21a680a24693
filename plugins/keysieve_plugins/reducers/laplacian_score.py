"""Feature selection by Laplacian score (He, Cai and Niyogi, 2005)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Matrix, Record
from keysieve_plugins.reducers._base import Local


@dataclass
class LaplacianScore(Local):
    """Keeps the vector's own entries that differ least between neighbouring images."""

    name: ClassVar[str] = "laplacian_score"

    def fit(self, vectors: Matrix, rng: np.random.Generator) -> Record:
        from keysieve_plugins.reducers._rows import inner_products, neighbour_graph, training_rows

        vectors = training_rows(vectors, rng)
        graph = neighbour_graph(inner_products(vectors), self.neighbours, self.width)
        scores = laplacian_scores(vectors, graph)
        count = min(self.dimensions, int(np.isfinite(scores).sum())) or self.dimensions
        return {"columns": np.argsort(scores, kind="stable")[:count]}

    def transform(self, vectors: Matrix, state: Record) -> Array:
        kept = vectors[:, state["columns"]]
        return np.asarray(kept if isinstance(kept, np.ndarray) else kept.toarray())


def laplacian_scores(vectors: Matrix, graph: Matrix) -> Array:
    """f'Lf / f'Df for each centred column f; lower is better, and a constant one is infinite."""
    from keysieve_plugins.reducers._rows import blocks

    degrees = graph.sum(axis=1)
    sums, squares, agreement = np.zeros((3, vectors.shape[1]))
    for rows in blocks(len(degrees)):
        own, links = vectors[rows].astype(np.float64), graph[rows]
        linked = np.unique(links.indices)
        sums += degrees[rows] @ own
        squares += degrees[rows] @ (own * own)
        agreement += (own * (links[:, linked] @ vectors[linked])).sum(axis=0)
    variances = squares - sums**2 / degrees.sum()
    scores = np.full(len(sums), np.inf)
    np.divide(squares - agreement, variances, out=scores, where=variances > 1e-10 * squares)
    return scores
