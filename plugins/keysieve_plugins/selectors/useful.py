"""After Turcot and Lowe, "Better matching with fewer features", ICCV workshops 2009."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Features,
    Needs,
    Record,
    Selector,
    nested,
    option,
    unnested,
)
from keysieve_plugins.selectors._neighbour_graph import (
    CANDIDATES,
    MIN_INLIERS,
    WORDS,
    NeighbourGraph,
)
from keysieve_plugins.selectors._retrieval_value import NEEDED_WORDS, learn_value, retrieval_value

_REPEAT_FACTOR = 0.3


@dataclass
class Useful(Selector):
    """Ranks first the points that other images confirm geometrically, then the rest as learnt."""

    name: ClassVar[str] = "useful"
    ranks_only: ClassVar[bool] = True
    candidates: int = option(CANDIDATES, "Most similar images that are verified.", minimum=1)
    min_inliers: int = option(
        MIN_INLIERS, "Fewest matches that make two images partners.", minimum=4
    )

    def needs(self) -> Needs:
        return Needs(words=NEEDED_WORDS)

    def fit(self, collection: Collection) -> Record:
        neighbours = NeighbourGraph.gather(collection, self.candidates, self.min_inliers)
        return nested("witnesses", neighbours.record) | dict(learn_value(collection, neighbours))

    def select(self, features: Features, context: Context) -> Array:
        neighbours = NeighbourGraph(
            unnested("witnesses", context.state), self.candidates, self.min_inliers
        )
        learnt = retrieval_value(features, context, context.state)
        confirmed = neighbours.confirmations(features, context)
        confirmed = discount_repeats(confirmed, learnt, context.words(WORDS).ids[:, 0])
        return np.lexsort((-learnt, -confirmed))


def discount_repeats(counts: Array, learnt: Array, words: Array) -> Array:
    """Count each further point of one word less, so that one pattern can't take the budget."""
    order = np.lexsort((-learnt, -counts, words))
    repeats = np.empty(len(words), int)
    repeats[order] = np.arange(len(words)) - np.searchsorted(words[order], words[order])
    return np.asarray(counts * _REPEAT_FACTOR**repeats)
