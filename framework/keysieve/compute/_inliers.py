"""Compiled steps of geometric verification. Positions and frames are complex numbers."""

import numpy as np

from keysieve.compute.compiling import compiled
from keysieve.core.arrays import Array

_MOST_PAIRS_PER_WORD = 6  # More means a repeated pattern, whose pairs are nearly all wrong.
_MOST_PAIRS = 20_000
_MOST_HYPOTHESES = 300


@compiled()
def _shared_words(ours: Array, theirs: Array) -> tuple[Array, Array]:
    left, right = np.empty(_MOST_PAIRS, np.int64), np.empty(_MOST_PAIRS, np.int64)
    i = j = count = 0
    while i < len(ours) and j < len(theirs) and count + _MOST_PAIRS_PER_WORD <= _MOST_PAIRS:
        word = ours[i]
        if word != theirs[j]:
            behind = word < theirs[j]
            i += behind
            j += not behind
            continue
        first_i, first_j = i, j
        while i < len(ours) and ours[i] == word:
            i += 1
        while j < len(theirs) and theirs[j] == word:
            j += 1
        if (i - first_i) * (j - first_j) <= _MOST_PAIRS_PER_WORD:
            for a in range(first_i, i):
                for b in range(first_j, j):
                    left[count], right[count] = a, b
                    count += 1
    return left[:count], right[:count]


@compiled(inline="always")
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@compiled()
def _agreeing(
    source: Array,
    target: Array,
    changes: Array,
    model: tuple[complex, complex, complex, complex],
    slack: float,
    tolerance: float,
    mask: Array,
) -> int:
    """Mark the pairs that fit `target = image + turn * z + shear * conj(z)`, z = source - origin.

    `slack` widens the tolerance in proportion to the distance from the origin.
    """
    origin, image, turn, shear = model
    scale = _square(turn)
    limit, count = tolerance * tolerance * (1 + scale) / 2, 0
    for pair in range(len(source)):
        z = source[pair] - origin
        error = _square(image + turn * z + shear * z.conjugate() - target[pair])
        # The pair's own change must also agree, to about 1.7 times in size or 30 degrees.
        fits = (error <= limit + slack * slack * scale * _square(z)) & (
            (changes[pair] == 0)
            | (_square(changes[pair] - turn) <= 0.14 * (scale + _square(changes[pair])))
        )
        mask[pair] = fits
        count += fits
    return count


@compiled()
def _fit_affine(
    source: Array, target: Array, mask: Array
) -> tuple[complex, complex, complex, complex]:
    """Least squares over the marked pairs, pulled a little towards a similarity."""
    origin, image, count = 0j, 0j, 0
    for pair in range(len(source)):
        if mask[pair]:
            origin, image, count = origin + source[pair], image + target[pair], count + 1
    origin, image = origin / max(count, 1), image / max(count, 1)
    spread, skew, direct, mirrored = 1e-12, 0j, 0j, 0j
    for pair in range(len(source)):
        if mask[pair]:
            z, w = source[pair] - origin, target[pair] - image
            spread, skew = spread + _square(z), skew + z * z
            direct, mirrored = direct + w * z.conjugate(), mirrored + w * z
    damped = spread * 1.002  # Points along one line say nothing about shear.
    determinant = spread * damped - _square(skew)
    turn = (direct * damped - mirrored * skew.conjugate()) / determinant
    return origin, image, turn, (mirrored * spread - direct * skew) / determinant


@compiled()
def affine_inliers(
    our_words: Array, ours: Array, their_words: Array, theirs: Array, tolerance: float
) -> Array:
    """Our entries that fit the best affine map, at most one for each of their entries."""
    left, right = _shared_words(our_words, their_words)
    total = len(left)
    source, target = np.empty(total, np.complex128), np.empty(total, np.complex128)
    changes = np.zeros(total, np.complex128)
    for pair in range(total):
        source[pair], target[pair] = ours[left[pair], 0], theirs[right[pair], 0]
        if ours[left[pair], 1] != 0:
            changes[pair] = theirs[right[pair], 1] / ours[left[pair], 1]

    mask, best_mask = np.zeros(total, np.bool_), np.zeros(total, np.bool_)
    best, best_support = 0, 3
    for pair in range(0, total, max(1, total // _MOST_HYPOTHESES)):
        turn = changes[pair]
        if turn == 0:  # Without a size and an angle, a second pair fixes the similarity.
            other = (pair * 7919 + total // 2) % total
            if source[other] == source[pair]:
                continue
            turn = (target[other] - target[pair]) / (source[other] - source[pair])
        model = (source[pair], target[pair], turn, 0j)
        support = _agreeing(source, target, changes, model, 0.15, tolerance, mask)
        if support <= 0.8 * best_support or support <= 3 or best_mask[pair]:
            continue
        best_support = max(support, best_support)
        for slack in (0.08, 0.04, 0.02, 0.0):
            model = _fit_affine(source, target, mask)
            support = _agreeing(source, target, changes, model, slack, tolerance, mask)
        stretch = _square(model[3]) / max(_square(model[2]), 1e-12)
        if support > best and stretch < 0.25 and 1 / 64 < _square(model[2]) < 64:
            best, mask, best_mask = support, best_mask, mask

    taken, count = np.zeros(len(their_words), np.bool_), 0
    for pair in range(total):
        if best_mask[pair] and not taken[right[pair]]:
            taken[right[pair]] = True
            left[count] = left[pair]
            count += 1
    return left[:count]
