"""What the reducers learn from: the rows, their inner products and their neighbour graph.

Everything here is images by images, so the number of columns never enters squared.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from keysieve.api import Array, Matrix, parallel_map

MOST_ROWS = 7000
"""Fitting takes time cubic in the rows, so a larger database lends a sample of this many."""
_BLOCK = 256


def filled(vectors: Matrix) -> Array:
    """Which rows are not all zero. An image without keypoints has a zero row."""
    return np.asarray((vectors != 0).sum(axis=1) > 0)


def training_rows(vectors: Matrix, rng: np.random.Generator) -> Matrix:
    """The rows that are not zero, at most `MOST_ROWS` of them; one row if all are zero."""
    rows = np.flatnonzero(filled(vectors))
    if len(rows) > MOST_ROWS:
        rows = np.sort(rng.choice(rows, MOST_ROWS, replace=False))
    if len(rows) == vectors.shape[0]:
        return vectors
    return vectors[rows if len(rows) else [0]]


def blocks(count: int, size: int = _BLOCK) -> list[slice]:
    """Slices that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def inner_products(vectors: Matrix) -> Array:
    """The (N, N) float32 products of the rows with each other."""
    if isinstance(vectors, np.ndarray):
        return np.asarray(vectors @ vectors.T)
    count, length = vectors.shape
    # A column that many rows fill is far quicker through BLAS, a few columns at a time.
    is_common = np.bincount(vectors.indices, minlength=length) > count / 12
    rare, common = vectors[:, ~is_common], vectors[:, is_common].tocsc()
    columns = rare.T.tocsr()
    products = np.empty((count, count), np.float32)

    def fill(rows: slice) -> None:
        products[rows] = (rare[rows] @ columns).toarray()

    list(parallel_map(fill, blocks(count)))
    for part in blocks(common.shape[1], 8 * _BLOCK):
        values = common[:, part].toarray()
        products += values @ values.T
    return products


def centred(products: Array) -> Array:
    """The inner products that the rows would have with their mean taken off."""
    means = products.mean(axis=0, dtype=np.float64)
    result = products - means.astype(np.float32)
    result -= (means - means.mean()).astype(np.float32)[:, None]
    return np.asarray(result)


def leading_eigenvectors(matrix: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` eigenvalues of a symmetric matrix, largest first, and their vectors.

    The matrix is overwritten.
    """
    size = len(matrix)
    wanted = (max(0, size - count), size - 1)
    values, vectors = eigh(matrix.T, subset_by_index=wanted, overwrite_a=True)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def principal_components(products: Array, count: int) -> tuple[Array, Array]:
    """The centred rows' left singular vectors (N, R) and singular values (R,), R <= `count`.

    Directions that hold nothing but rounding error are left out, so R may be 0.
    """
    values, vectors = leading_eigenvectors(centred(products), count)
    is_real = values > 4 * np.finfo(np.float32).eps * np.trace(products)
    return vectors[:, is_real], np.sqrt(values[is_real])


def neighbour_graph(products: Array, neighbours: int, width: float) -> csr_array:
    """Weights exp(-squared distance / `width`) where either row is among the other's nearest.

    A lone row is its own neighbour, so that every degree is positive.
    """
    count, lengths = len(products), np.diag(products)
    if count == 1:
        return csr_array(np.ones((1, 1)))
    neighbours = min(neighbours, count - 1)
    nearest, distances = np.empty((count, neighbours), np.int32), np.empty((count, neighbours))
    for rows in blocks(count):
        squared = lengths[rows, None] + lengths - 2 * products[rows]
        np.fill_diagonal(squared[:, rows], np.inf)
        nearest[rows] = np.argpartition(squared, neighbours - 1)[:, :neighbours]
        distances[rows] = np.take_along_axis(squared, nearest[rows], axis=1)
    starts = np.arange(count + 1, dtype=np.int32) * neighbours
    graph = csr_array((np.exp(-distances / width).ravel(), nearest.ravel(), starts), products.shape)
    return graph.maximum(graph.T)
