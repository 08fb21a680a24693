"""Eq. 9 of the graph paper: the gamma and n that keep the fewest points for a given epsilon."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Needs,
    Photo,
    Record,
    Warp,
    option,
    random_stream,
    size_of,
)
from keysieve_plugins.matchers.exact import Exact
from keysieve_plugins.selectors.graph import (
    WordGraph,
    component_sizes,
    link_similar_neighbours,
    lone_overlaps,
)


@dataclass
class TunedGraph(WordGraph):
    """The graph selector, with gamma and n searched for as in the paper's eq. 9."""

    name: ClassVar[str] = "tuned_graph"
    epsilon: float = option(
        0.8, "Share of all points' matches that must remain.", minimum=0, maximum=1
    )
    images: int = option(40, "Images whose warps supply the pairs.", minimum=1)

    def needs(self) -> Needs:
        return super().needs() | Needs(redetection=True)

    def fit(self, collection: Collection) -> Record:
        seed = int(collection.rng.integers(2**31))

        def measure(photo: Photo) -> Array:
            """Each point's component size, its lone overlap, and whether it matches in a warp."""
            features, image = collection.features(photo), collection.image(photo)
            if not len(features):
                return np.empty((0, 3), int)
            rng = random_stream(seed, photo.key)
            warp = Warp.random(size_of(image), rng, strength=0.6, size=size_of(image))
            matched = (
                Exact().match(features, collection.detect(warp.apply(image)), rng).indices[:, 0]
            )
            words = self.nearest_words(collection.context(photo))
            sizes = component_sizes(link_similar_neighbours(features, words, self.c))
            overlaps = lone_overlaps(words, sizes, words.shape[1])
            return np.column_stack([sizes, overlaps, np.bincount(matched, minlength=len(sizes))])

        sizes, overlaps, matches = np.vstack(
            [*collection.map(measure, collection.photos[: self.images])]
        ).T
        return fewest_points(sizes, overlaps, matches, self.epsilon)

    def limits(self, components: Array, context: Context) -> tuple[int, int]:
        return context.state["gamma"], context.state["n"]


def fewest_points(sizes: Array, overlaps: Array, matches: Array, epsilon: float) -> Record:
    """Try every gamma and n. Whether a point matches doesn't depend on which others are kept.

    An n of -1 keeps every isolated point, so that any epsilon can be met.
    """
    is_lone = sizes == 1

    def totals(values: Array) -> Array:
        by_gamma = np.bincount(sizes[~is_lone], values[~is_lone], 2).cumsum()[1:]
        by_overlap = np.bincount(overlaps[is_lone], values[is_lone], 1)
        return np.asarray(by_gamma[:, None] + np.append(by_overlap[::-1].cumsum()[::-1], 0))

    kept, matched = totals(np.ones(len(sizes))), totals(matches)
    cost = np.where(matched >= epsilon * matches.sum(), kept, np.inf)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return {
        "gamma": int(row) + 1,
        "n": int(column) - 1,
        "points": float(kept[row, column] / max(len(sizes), 1)),
        "matches": float(matched[row, column] / max(matches.sum(), 1)),
    }
