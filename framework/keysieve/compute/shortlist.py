"""Finds the images worth matching, so that the cost of a scene grows linearly with its images."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from keysieve.compute.neighbors import NeighborIndex, kmeans
from keysieve.core.arrays import Array, Record

PARTNERS = 20
"""The images that each image is matched with."""

_WORDS = 64
_SAMPLES = 30_000


def signatures(images: Sequence[Array], metric: str) -> Record:
    """The "words" and each image's VLAD "vectors", from each image's descriptors."""
    step = max(1, sum(map(len, images)) // _SAMPLES)
    sample = np.concatenate([descriptors[::step] for descriptors in images])
    words = kmeans(sample, min(_WORDS, len(sample)), metric=metric) if len(sample) else sample
    return {"words": words, "vectors": _vectors(images, words, metric)}


def most_similar(known: Record, descriptors: Array, metric: str) -> Array:
    """The `PARTNERS` images of `signatures` that are most like one with these descriptors."""
    [vector] = _vectors([descriptors], known["words"], metric)
    return np.argsort(-known["vectors"] @ vector, kind="stable")[:PARTNERS]


def shortlist_pairs(images: Iterable[Array], count: int, metric: str) -> list[tuple[int, int]]:
    """Pairs of `count` images, given their descriptors: each with the 20 most similar to it.

    Up to 41 images, that would be about all pairs, so it gives those and reads no descriptor.
    """
    if count <= 2 * PARTNERS + 1:
        return [*combinations(range(count), 2)]
    vectors = signatures([*images], metric)["vectors"]
    usable = np.flatnonzero(vectors.any(axis=1))
    if not len(usable):
        return []
    nearest = usable[NeighborIndex(vectors[usable]).search(vectors[usable], PARTNERS + 1)[0]]
    pairs = ((a, b) for a, row in zip(usable.tolist(), nearest.tolist(), strict=True) for b in row)
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def _vectors(images: Sequence[Array], words: Array, metric: str) -> Array:
    """Each word's summed offsets at unit length, so that no repeated pattern outweighs the rest."""

    def floats(rows: Array) -> Array:
        return np.asarray(np.unpackbits(rows, axis=1) if metric == "hamming" else rows, np.float32)

    centres = floats(words)
    vectors = np.zeros((len(images), *centres.shape), np.float32)
    index = NeighborIndex(words, metric=metric) if len(words) else None
    for vector, descriptors in zip(vectors, images, strict=True):
        if index is not None and len(descriptors):
            members = np.eye(len(words), dtype=np.float32)[index.search(descriptors, 1)[0][:, 0]]
            vector += members.T @ floats(descriptors) - members.sum(axis=0)[:, None] * centres
    vectors /= np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), 1e-12)
    vectors = vectors.reshape(len(images), centres.size)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
