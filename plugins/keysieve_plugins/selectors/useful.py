"""After Turcot and Lowe, "Better matching with fewer features", ICCV workshops 2009."""

from dataclasses import dataclass
from typing import ClassVar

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
from keysieve_plugins.selectors._witnesses import CANDIDATES, MIN_INLIERS, Witnesses
from keysieve_plugins.selectors._worth import NEEDED_WORDS, best_first, learn_worth, worth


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
        witnesses = Witnesses.gather(collection, self.candidates, self.min_inliers)
        return nested("witnesses", witnesses.record) | dict(learn_worth(collection, witnesses))

    def select(self, features: Features, context: Context) -> Array:
        witnesses = Witnesses(
            unnested("witnesses", context.state), self.candidates, self.min_inliers
        )
        learnt = worth(features, context, context.state)
        # Far below one, so that it only orders the points that equally many images confirm.
        tiebreak = 0.01 * learnt / (learnt.max() + 1e-12)
        scores = witnesses.confirmations(features, context) + tiebreak
        return best_first(scores, context)
