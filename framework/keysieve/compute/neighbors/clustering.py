"""Lloyd's k-means, with `NeighborIndex` for the assignment."""

import numpy as np

from keysieve.compute.neighbors.index import NeighborIndex
from keysieve.compute.neighbors.rows import checked_count, checked_rows
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError

MOST_CENTRES_TO_SPREAD = 128
"""Up to here the first centres come from k-means++. With more, a poor one matters little."""
BATCH_ROWS = 2**16


class _RoughIndex(NeighborIndex):
    """A point that goes to its second-nearest centre hardly changes the means."""

    _recall = 0.9
    _fewest_rows_for_cells = 3000


def kmeans(
    points: Array, k: int, *, metric: str = "l2", seed: int = 0, rounds: int | None = None
) -> Array:
    """Return `k` centres (k, D) of `points` (N, D), the same for any number of threads.

    Centres of uint8 points are rounded to uint8, those of real numbers are float32, and with the
    metric "hamming" each bit is its cluster's majority. `rounds` defaults to 25 for a few
    clusters, falling to 4 for 100,000, whose few points each settle early. Centres repeat only
    if the points have too few distinct rows.
    """
    points, k = checked_rows(points, "points", metric), checked_count(k)
    if k > len(points):
        raise KeysieveError(f"Cannot make {k} clusters from {len(points)} points. Ask for fewer.")
    if rounds is None:
        rounds = int(np.clip(400 / k**0.4, 4, 25))
    random = np.random.default_rng(seed)
    if k <= MOST_CENTRES_TO_SPREAD:
        centres = _spread_centres(points, k, metric, random)
    else:
        centres = points[random.choice(len(points), k, replace=False)]
    return refine_centres(points, centres, metric, seed, checked_count(rounds, "rounds"))


def refine_centres(points: Array, centres: Array, metric: str, seed: int, rounds: int) -> Array:
    """Move each centre to the mean of its points, `rounds` times or until none moves."""
    k = len(centres)
    for _ in range(rounds):
        index = _RoughIndex(centres, exact=False, metric=metric, seed=seed)
        labels, distances = (column[:, 0] for column in index.search(points, 1))
        moved = _means(points, labels, k, metric)
        empty = np.flatnonzero(np.bincount(labels, minlength=k) == 0)
        moved[empty] = centres[empty]
        strays = _strays(points, distances, len(empty))
        moved[empty[: len(strays)]] = strays
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres


def _spread_centres(points: Array, k: int, metric: str, random: np.random.Generator) -> Array:
    """Greedy k-means++ on a sample: of a few draws, take the one that lowers the cost most."""
    sample = points[random.choice(len(points), min(len(points), 1024 + 8 * k), replace=False)]
    chosen, nearest, odds = [], np.full((len(sample), 1), np.inf), None
    for _ in range(k):
        draws = random.choice(len(sample), 4, p=odds)
        order, found = NeighborIndex(sample[draws], metric=metric).search(sample, len(draws))
        costs = np.minimum(nearest, np.take_along_axis(found, order.argsort(axis=1), axis=1))
        best = costs.sum(axis=0).argmin()
        chosen.append(draws[best])
        nearest = costs[:, [best]]
        odds = nearest[:, 0] / nearest.sum() if nearest.any() else None
    return sample[chosen]


def _means(points: Array, labels: Array, k: int, metric: str) -> Array:
    """Each cluster's centre, in the points' own form; zero for an empty cluster."""
    from keysieve.compute.neighbors._kernels import row_adder

    bits = metric == "hamming"
    sums = np.zeros((k, points.shape[1] * (8 if bits else 1)))
    for start in range(0, len(points), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        values = np.unpackbits(points[batch], axis=1) if bits else points[batch]
        row_adder(points.dtype)(sums, labels[batch], values)
    sums /= np.maximum(np.bincount(labels, minlength=k), 1)[:, None]
    if bits:
        return np.packbits(sums > 0.5, axis=1)
    return (np.rint(sums, out=sums) if points.dtype == np.uint8 else sums).astype(points.dtype)


def _strays(points: Array, distances: Array, count: int) -> Array:
    """Up to `count` distinct points, farthest from their centres first, for the empty clusters."""
    if not count:
        return points[:0]
    order = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances)]
    distinct: dict[bytes, int] = {}
    for row in order:
        distinct.setdefault(points[row].tobytes(), row)
        if len(distinct) == count:
            break
    return points[list(distinct.values())]
