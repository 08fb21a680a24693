"""Array steps that several encoders share."""

import numpy as np

from keysieve.api import Array, Features, Vocabulary, as_floats


def signed_power(values: Array, power: float) -> Array:
    """sign(x) |x| ** `power`. Below 1 it damps the entries that repeated structures inflate."""
    return np.asarray(np.copysign(np.abs(values) ** power, values))


def unit(vectors: Array) -> Array:
    """Vectors of unit length along the last axis; zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def principal_axes(points: Array, count: int) -> tuple[Array, Array]:
    """The mean (D,) of `points` (N, D) and up to `count` orthonormal axes (D, R) of most spread."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = points - mean
    _, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    count = max(1, min(count, len(points) - 1))
    return mean, np.ascontiguousarray(axes[:, ::-1][:, :count], np.float32)


def residuals(
    features: Features, vocabulary: Vocabulary, ids: Array, words: Array | slice = slice(None)
) -> Array:
    """For each of the vocabulary's `words`, the summed offsets of its descriptors from it.

    `ids` (N, C) holds each keypoint's positions in `words`. Binary descriptors count bit by bit.
    """
    from keysieve_plugins.encoders._kernels import residual_sums

    points, centres = vocabulary.embed(features.descriptors), vocabulary.centres[words]
    if features.metric != "hamming":
        return residual_sums(points, ids, centres)
    bits = as_floats(centres, "hamming")
    sums = residual_sums(as_floats(points, "hamming"), ids, bits)
    # A binary word is a corner of the cube, so all offsets from it point inwards, and would all
    # look alike. What tells them apart is the rest.
    inwards = 1 - 2 * bits
    return np.asarray(sums - inwards * (sums * inwards).mean(axis=1, keepdims=True))
