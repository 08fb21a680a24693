"""Lloyd's k-means."""

import numpy as np

from keysieve.arrays import Array
from keysieve.errors import KeysieveError
from keysieve.neighbors.index import NeighborIndex
from keysieve.neighbors.rows import checked_count, checked_rows


def kmeans(
    points: Array, k: int, *, metric: str = "l2", seed: int = 0, rounds: int | None = None
) -> Array:
    """Return `k` centres (k, D) of `points` (N, D)."""
    points = checked_rows(points, "points", metric)
    if checked_count(k) > len(points):
        raise KeysieveError(f"Cannot make {k} clusters from {len(points)} points. Ask for fewer.")
    centres = points[np.random.default_rng(seed).choice(len(points), k, replace=False)]
    values = np.unpackbits(points, axis=1) if metric == "hamming" else points
    for _ in range(4 if rounds is None else rounds):
        labels = NeighborIndex(centres, metric=metric).search(points, 1)[0][:, 0]
        counts = np.bincount(labels, minlength=k)
        sums = np.stack([np.bincount(labels, column, k) for column in values.T], axis=1)
        means = sums[counts > 0] / counts[counts > 0, None]
        if metric == "hamming":
            means = np.packbits(means > 0.5, axis=1)
        centres[counts > 0] = np.rint(means) if points.dtype == np.uint8 else means
    return centres
