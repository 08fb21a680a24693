"""The compiled loops of VLAD, Fisher vectors and ASMK."""

import numpy as np
from numba import njit

from keysieve.api import Array

_NEGLIGIBLE = -12.0
"""A Gaussian whose log-odds against the likeliest are below this gets no share of a point."""


@njit(cache=True, nogil=True)
def residual_sums(points: Array, ids: Array, centres: Array) -> Array:
    """For each of `centres` (K, D), the sum of point - centre over the points assigned to it.

    `points` is (N, D) and `ids` (N, C) holds each point's centres.
    """
    sums = np.zeros(centres.shape, np.float32)
    for row in range(len(points)):
        point = points[row]
        for word in ids[row]:
            total, centre = sums[word], centres[word]
            for d in range(len(point)):
                total[d] += np.float32(point[d]) - np.float32(centre[d])
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def add_moments(points: Array, odds: Array, bias: Array, counts: Array, moments: Array) -> None:
    """Share `points` (N, M) among K Gaussians by softmax(`odds` (N, K) + `bias` (K,)).

    The shares are added to `counts` (K,), and the weighted points to `moments` (K, M).
    """
    likely, shares = np.empty(len(bias), np.uint32), np.empty(len(bias), np.float32)
    for row in range(len(points)):
        point, own, best = points[row], odds[row], np.float32(-1e30)
        for k in range(len(bias)):
            own[k] += bias[k]
            best = max(best, own[k])
        found, total = 0, np.float32(0)
        for k in range(len(bias)):
            likely[found] = k
            found += own[k] - best > _NEGLIGIBLE
        for i in range(found):
            shares[i] = np.exp(own[likely[i]] - best)
            total += shares[i]
        for i in range(found):
            share, moment = shares[i] / total, moments[likely[i]]
            counts[likely[i]] += share
            for d in range(len(point)):
                moment[d] += share * point[d]


@njit(cache=True, nogil=True)
def invert(
    words: Array, signatures: Array, ends: Array, starts: Array, images: Array, filed: Array
) -> None:
    """File each image's run of `words` and `signatures`, which stops at `ends`, by word.

    Word w's postings begin at `starts[w]` of the outputs `images` and `filed`.
    """
    free, posting = starts.copy(), 0
    for image in range(len(ends)):
        while posting < ends[image]:
            place = free[words[posting]]
            images[place] = image
            for part in range(signatures.shape[1]):
                filed[place, part] = signatures[posting, part]
            free[words[posting]] += 1
            posting += 1


@njit(cache=True, nogil=True)
def _bit_count(bits: np.uint64) -> np.uint64:
    # LLVM knows this idiom, and uses the processor's instruction where there is one.
    count = np.uint64(0)
    while bits:
        bits &= bits - np.uint64(1)
        count += np.uint64(1)
    return count


@njit(cache=True, nogil=True)
def add_matches(
    words: Array,
    signatures: Array,
    weights: Array,
    similarity: Array,
    starts: Array,
    images: Array,
    filed: Array,
    scores: Array,
) -> None:
    """Add weight * `similarity`[differing bits] to the score of each image that shares a word."""
    for row in range(len(words)):
        for place in range(starts[words[row]], starts[words[row] + 1]):
            distance = np.uint64(0)
            for part in range(signatures.shape[1]):
                distance += _bit_count(signatures[row, part] ^ filed[place, part])
            scores[images[place]] += weights[row] * similarity[distance]
