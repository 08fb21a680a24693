"""After Turcot and Lowe, "Better matching with fewer features", ICCV workshops 2009."""

from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

import numpy as np
import xxhash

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
from keysieve_plugins.selectors._retrieval_value import (
    NEEDED_WORDS,
    first_confirmations,
    learn_value,
    retrieval_value,
)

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
        confirmed = first_confirmations(collection, neighbours)
        names = [_name(p.key, collection.features(p)) for p in collection.photos[: len(confirmed)]]
        return {
            **nested("witnesses", neighbours.record),
            **learn_value(collection, confirmed),
            "verified": dict(zip(names, accumulate(map(len, confirmed), initial=0), strict=False)),
            "confirmed": np.concatenate([[], *confirmed], dtype=np.uint16, casting="unsafe"),
        }

    def select(self, features: Features, context: Context) -> Array:
        learnt = retrieval_value(features, context, context.state)
        confirmed = self._confirmations(features, context)
        confirmed = discount_repeats(confirmed, learnt, context.words(WORDS).ids[:, 0])
        return np.lexsort((-learnt, -confirmed))

    def _confirmations(self, features: Features, context: Context) -> Array:
        """As `fit` found them, if it verified just these points."""
        start = context.state.get("verified", {}).get(_name(context.key, features))
        if start is not None:
            return np.asarray(context.state["confirmed"][start:][: len(features)], np.int32)
        witnesses = unnested("witnesses", context.state)
        neighbours = NeighbourGraph(witnesses, self.candidates, self.min_inliers)
        return neighbours.confirmations(features, context)


def _name(image_key: str, features: Features) -> str:
    content = b"".join(column.tobytes() for column in features.columns().values())
    return xxhash.xxh3_128_hexdigest(image_key.encode() + content)


def discount_repeats(counts: Array, learnt: Array, words: Array) -> Array:
    """Count each further point of one word less, so that one pattern can't take the budget."""
    order = np.lexsort((-learnt, -counts, words))
    repeats = np.empty(len(words), int)
    repeats[order] = np.arange(len(words)) - np.searchsorted(words[order], words[order])
    return np.asarray(counts * _REPEAT_FACTOR**repeats)
