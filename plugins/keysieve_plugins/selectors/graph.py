"""Li, Wang and Ma, "Feature selection method for image retrieval based on connected graphs and
bag of words", Journal of Image and Graphics, 2021."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Needs,
    Record,
    Selection,
    Selector,
    Words,
    option,
)

_PAPER_WORDS, _PAPER_VOCABULARY = 50, 100_000


@dataclass
class WordGraph(Selector):
    """What the selectors that are built on the word graph share."""

    words: int | None = option(
        None, "Nearest words per point (D). Unset: 50, fewer below 100,000 words.", minimum=1
    )
    c: float = option(10.0, "Points link within c times the sum of their sigmas.", minimum=0)

    @property
    def request(self) -> Words:
        return Words(self.words or _PAPER_WORDS)

    def needs(self) -> Needs:
        return Needs(words=(self.request,), columns=("size",))

    def nearest_words(self, context: Context) -> Array:
        """(N, D) word ids."""
        depth = self.words or default_depth(len(context.vocabulary(self.request)))
        return context.words(self.request).ids[:, :depth]

    @abstractmethod
    def limits(self, components: Array, context: Context) -> tuple[int, int]:
        """Gamma and n for this image."""

    def select(self, features: Features, context: Context) -> Selection:
        words = self.nearest_words(context)
        components = link_similar_neighbours(features, words, self.c)
        gamma, n = self.limits(components, context)
        sizes = component_sizes(components)
        kept = small_components(sizes, gamma) | (lone_overlaps(words, sizes, n) > n) & (sizes == 1)
        return Selection(features.strongest_first(np.flatnonzero(kept)), components=components)


@dataclass
class Graph(WordGraph):
    """The graph paper: links similar neighbours, and drops large components and lone points."""

    name: ClassVar[str] = "graph"
    gamma: int = option(18, "Largest component kept.", minimum=1)
    n: int = option(3, "An isolated point stays if it shares more words with another.", minimum=0)
    weights: str = option(
        "idf",
        "Plain IDF, or eq. 5 counting the image's own points or the database's images.",
        choices=("idf", "image", "database"),
    )

    def gives_weights(self) -> bool:
        return self.weights != "idf"

    def learns(self) -> bool:
        return self.weights == "database"

    def fit(self, collection: Collection) -> Record:
        images_with = np.zeros(len(collection.vocabulary(self.request)), np.int32)
        for photo in collection.photos:
            images_with[self.nearest_words(collection.context(photo))[:, :1]] += 1
        return {"images": np.array(len(collection.photos)), "images_with": images_with}

    def limits(self, components: Array, context: Context) -> tuple[int, int]:
        return self.gamma, self.n

    def select(self, features: Features, context: Context) -> Selection:
        selection = super().select(features, context)
        if self.weights == "idf":
            return selection
        words, components = self.nearest_words(context), np.asarray(selection.components)
        if self.weights == "image":
            total, counts = len(words), np.bincount(words[:, 0], minlength=words.max() + 1)
        else:
            total, counts = context.state["images"], context.state["images_with"]
        weights = component_weights(words, components, total, counts)
        return replace(selection, weights=weights[selection.indices])


def default_depth(vocabulary_size: int) -> int:
    """D for a vocabulary, such that about as many neighbours link as in the paper's."""
    depth = round(_PAPER_WORDS * (vocabulary_size / _PAPER_VOCABULARY) ** 0.5)
    return max(1, min(_PAPER_WORDS, depth))


def link_similar_neighbours(features: Features, words: Array, c: float) -> Array:
    """Label components of points that share a word, lie close, and are of like size (eq. 3, 4)."""
    from keysieve_plugins.selectors._graph import component_roots

    order = np.argsort(features.xy[:, 0], kind="stable")
    x, y = np.ascontiguousarray(features.xy[order].T, np.float64)
    sigma = features.column("size")[order].astype(np.float64) / 2
    labels = np.empty(len(features), np.int64)
    labels[order] = component_roots(
        np.ascontiguousarray(words[order], np.int32), x, y, sigma, float(c)
    )
    return labels


def component_sizes(components: Array) -> Array:
    """The size of each point's component."""
    return np.bincount(components)[components]


def small_components(sizes: Array, gamma: int) -> Array:
    """Eq. 8: points in components of 2 to gamma."""
    return (sizes >= 2) & (sizes <= gamma)


def lone_overlaps(words: Array, sizes: Array, n: int) -> Array:
    """Eq. 7: the most words, up to n + 1, that an isolated point shares with another; else 0."""
    from keysieve_plugins.selectors._graph import most_shared_words

    overlaps = np.zeros(len(words), np.int32)
    if (lone := sizes == 1).any():
        overlaps[lone] = most_shared_words(np.ascontiguousarray(words[lone], np.int32), n + 1)
    return overlaps


def component_weights(words: Array, components: Array, total: int, counts: Array) -> Array:
    """Eq. 5: the mean of log(total / (count + 1)) over a point's words, then over its component."""
    own = np.log(total / (counts[words] + 1)).mean(axis=1)
    return np.asarray(np.bincount(components, own)[components] / component_sizes(components))
