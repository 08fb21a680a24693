"""Compiled searches among nearby points. None lists all close pairs, so memory stays linear."""

import numpy as np

from keysieve.api import Array, compiled


def has_look_alike(
    xy: Array, reach: float, own: Array, left: Array, right: Array, limit: float
) -> Array:
    """Mask of the p with a q within `reach` in x and y and own[p] - left[p] . right[q] <= limit."""
    order = np.argsort(xy[:, 0], kind="stable")
    xy, own, left, right = (
        np.asarray(array[order], np.float32) for array in (xy, own, left, right)
    )
    found = np.empty(len(xy), bool)
    found[order] = _has_look_alike(xy, own, left, right, float(reach), float(limit))
    return found


@compiled(fastmath=True)
def _has_look_alike(
    xy: Array, own: Array, left: Array, right: Array, reach: float, limit: float
) -> Array:
    found, first = np.zeros(len(xy), np.bool_), 0
    for p in range(len(xy)):
        while xy[p, 0] - xy[first, 0] > reach:
            first += 1
        for q in range(first, len(xy)):
            if xy[q, 0] - xy[p, 0] > reach:
                break
            if q != p and abs(xy[q, 1] - xy[p, 1]) <= reach:
                product = np.float32(0)
                for axis in range(left.shape[1]):
                    product += left[p, axis] * right[q, axis]
                if own[p] - product <= limit:
                    found[p] = True
                    break
    return found


def distance_to_first(xy: Array, counts: Array, reach: float = np.inf) -> Array:
    """The distance from each point i to the nearest of `xy[:counts[i]]`, but at most `reach`."""
    order = np.argsort(xy[:, 0], kind="stable")
    arrays = np.asarray(xy[order], np.float64), order, np.asarray(counts[order], np.intp)
    distances = np.empty(len(xy))
    distances[order] = _distance_to_first(*arrays, float(reach))
    return distances


@compiled()
def _distance_to_first(xy: Array, ranks: Array, counts: Array, reach: float) -> Array:
    distances = np.empty(len(xy))
    for p in range(len(xy)):
        best = reach * reach
        for step in (-1, 1):
            q = p + step
            while counts[p] and 0 <= q < len(xy) and (xy[q, 0] - xy[p, 0]) ** 2 < best:
                if ranks[q] < counts[p]:
                    best = min(best, (xy[q, 0] - xy[p, 0]) ** 2 + (xy[q, 1] - xy[p, 1]) ** 2)
                q += step
        distances[p] = np.sqrt(best)
    return distances
