"""Visual vocabularies: the framework trains them, and every plugin that asks shares them."""

import threading
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache, cached

from keysieve.compute.neighbors import NeighborIndex
from keysieve.core.arrays import Array
from keysieve.core.features import Distance
from keysieve.storage.cache import CacheEntry

Transform: TypeAlias = Literal["none", "root"]

LARGEST_DEFAULT_SIZE = 100_000
_APPROXIMATE_FROM = 10_000
_SECOND_WORD_FROM = 1000


@dataclass(frozen=True)
class Words:
    """A request for each keypoint's `count` nearest words.

    Attributes:
        size: Words in the vocabulary; None for the run's `vocabulary.size`.
        transform: "root" compares square roots of L1-normalised descriptors, as RootSIFT does.
            Binary descriptors are never transformed.
    """

    count: int = 1
    size: int | None = None
    transform: Transform = "root"


class Assignment(NamedTuple):
    """(N, count) word ids, nearest first, and their squared distances."""

    ids: Array
    distances: Array


def transformed(descriptors: Array, metric: Distance, transform: Transform) -> Array:
    """Descriptors in a vocabulary's space, still compact: 8-bit roots are scaled by 512."""
    if transform == "none" or metric == "hamming":
        return descriptors
    if descriptors.dtype == np.uint8:
        from keysieve.compute._roots import byte_roots

        return byte_roots(np.array(descriptors, order="C"))  # Writable, so it compiles once.
    values = np.abs(descriptors, dtype=np.float32)
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1e-12)
    return np.asarray(np.copysign(np.sqrt(values), descriptors))


def as_floats(descriptors: Array, metric: Distance) -> Array:
    """Descriptors as float32 vectors; binary ones get a 0 or 1 for each bit."""
    bits = np.unpackbits(descriptors, axis=1) if metric == "hamming" else descriptors
    return np.asarray(bits, np.float32)


def default_size(descriptor_count: int, fewest: int = 1) -> int:
    """One word for ten descriptors, to two significant digits; up to `fewest`, one for two."""
    usual = int(float(f"{descriptor_count // 10:.2g}"))
    return min(LARGEST_DEFAULT_SIZE, max(1, usual, min(fewest, descriptor_count // 2)))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Trained visual words. `len` gives their number."""

    entry: CacheEntry
    key: str
    exact: bool

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def centres(self) -> Array:
        """(size, D) words, in the space and dtype that `embed` gives."""
        return np.asarray(self.entry["centres"])

    @property
    def is_approximate(self) -> bool:
        """Whether words are found by approximate search."""
        return not self.exact and len(self) >= _APPROXIMATE_FROM

    def searched(self, count: int) -> int:
        """How many words are looked up for a request of `count`.

        In a large vocabulary the second word costs next to nothing, so requests for one word
        and for two share a search.
        """
        return max(count, 2) if len(self) >= _SECOND_WORD_FROM else count

    def embed(self, descriptors: Array) -> Array:
        """Descriptors in the space of the centres."""
        return transformed(descriptors, self.entry["metric"], self.entry["transform"])

    @cached(
        LRUCache(4),
        key=lambda self: (self.key, self.is_approximate),
        condition=threading.Condition(),
    )
    def index(self) -> NeighborIndex:
        """The search index over the centres, built once in each process."""
        index = NeighborIndex(self.centres, not self.is_approximate, metric=self.entry["metric"])
        index.search(self.embed(self.centres[:1]), 1)  # Compiles the kernels, outside any timing.
        return index

    def assign(self, descriptors: Array, count: int) -> Assignment:
        """Each descriptor's `count` nearest words, or all words if there are fewer."""
        if not len(descriptors):
            shape = (0, min(count, len(self)))
            return Assignment(np.empty(shape, np.int32), np.empty(shape, np.float32))
        return Assignment(*self.index().search(self.embed(descriptors), count))
