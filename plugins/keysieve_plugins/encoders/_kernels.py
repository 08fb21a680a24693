"""The compiled loops of VLAD, Fisher vectors and ASMK."""

import numpy as np

from keysieve.api import Array, compiled

_NEGLIGIBLE = np.float32(np.log(1e-4))
"""A Gaussian whose log-odds against the likeliest are below this gets no share of a point."""


@compiled()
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


@compiled(fastmath=True)
def with_squares(points: Array) -> Array:
    """Each row of `points` (N, D), followed by its squares."""
    count, length = points.shape
    powers = np.empty((count, 2, length), np.float32)
    for row in range(count):
        for d in range(length):
            powers[row, 0, d] = points[row, d]
            powers[row, 1, d] = points[row, d] * points[row, d]
    return powers.reshape(count, 2 * length)


@compiled(fastmath=True)
def _exp(x: np.float32) -> np.float32:
    # For _NEGLIGIBLE < x <= 0. Unlike the library's, this one compiles to vector instructions.
    x, one = x * np.float32(1 / 32), np.float32(1)
    y = one + x * np.float32(1 / 4)
    y = one + x * (one + x * np.float32(1 / 2) * (one + x * np.float32(1 / 3) * y))
    for _ in range(5):
        y *= y
    return y


@compiled(fastmath=True, error_model="numpy")
def softmax(odds: Array, bias: Array) -> None:
    """Turn each column of `odds` (K, N), plus `bias` (K,), into shares that add up to 1."""
    count = odds.shape[1]
    best, totals = np.full(count, -1e30, np.float32), np.zeros(count, np.float32)
    for k in range(len(bias)):
        own, shift = odds[k], bias[k]
        for n in range(count):
            own[n] += shift
            best[n] = max(best[n], own[n])
    for k in range(len(bias)):
        own = odds[k]
        for n in range(count):
            gap = max(own[n] - best[n], _NEGLIGIBLE)
            own[n] = _exp(gap) * np.float32(gap > _NEGLIGIBLE)
            totals[n] += own[n]
    scales = np.float32(1) / totals
    for k in range(len(bias)):
        own = odds[k]
        for n in range(count):
            own[n] *= scales[n]


@compiled(fastmath=True)
def add_moments(points: Array, shares: Array, counts: Array, moments: Array) -> None:
    """Add `shares` (K, N), mostly zeros, to `counts` and `shares @ points` to `moments`."""
    rows = np.zeros(len(points) + 4, np.uint32)
    weights = np.zeros(len(points) + 4, np.float32)
    for k in range(len(shares)):
        own, moment, found = shares[k], moments[k], np.uint32(0)
        for n in range(len(own)):
            rows[found], weights[found] = n, own[n]
            found += np.uint32(own[n] > 0)
        weights[found : found + 4] = 0
        # Four points at a time, as storing the sums is what takes longest.
        for i in range(0, found, 4):
            a, b = points[rows[i]], points[rows[i + 1]]
            c, d = points[rows[i + 2]], points[rows[i + 3]]
            u, v, w, x = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
            counts[k] += u + v + w + x
            for m in range(len(moment)):
                moment[m] += u * a[m] + v * b[m] + w * c[m] + x * d[m]


@compiled()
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


@compiled()
def _bit_count(bits: np.uint64) -> np.uint64:
    # LLVM knows this idiom, and uses the processor's instruction where there is one.
    count = np.uint64(0)
    while bits:
        bits &= bits - np.uint64(1)
        count += np.uint64(1)
    return count


@compiled()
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
