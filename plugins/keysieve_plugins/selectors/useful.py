"""After Turcot and Lowe, "Better matching with fewer features", ICCV workshops 2009."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from keysieve.api import (
    Array,
    Assignment,
    Collection,
    Context,
    Encoder,
    Features,
    Needs,
    Record,
    Selector,
    nested,
    option,
    unnested,
)
from keysieve_plugins.encoders.bow import Bow
from keysieve_plugins.selectors._neighbour_graph import (
    CANDIDATES,
    MIN_INLIERS,
    TWO_WORDS,
    WORDS,
    NeighbourGraph,
)
from keysieve_plugins.selectors._partners import Partners
from keysieve_plugins.selectors._retrieval_value import NEEDED_WORDS, images_with, retrieval_value

_FAVOURS = ("words", "matches")
_WEIGHTS = {
    "confirmations": (0.4, 1.8),
    "word in the group": (1.5, 1.4),
    "word in the collection": (-0.7, -0.3),
    "word in the image": (0.2, 0.1),
    "distance to the word": (0.5, 1.5),
    "margin to the next word": (2.0, 0.0),
    "size": (0.3, 0.7),
    "size squared": (-0.3, -0.25),
    "strength": (0.3, 0.4),
    "distance from the subject": (-1.5, -2.0),
}
"""What each cue adds to a point's score, for each of `_FAVOURS`."""
_REPEAT_COST = 1.6
_SUBJECT = 0.5, 0.3  # In photographs, people and cars pass below the middle.
_UNSEEN_IMAGES = 100  # So that in a small collection, an object's own words don't pass for common.


@dataclass
class Useful(Selector):
    """Ranks first the points that other images of the same object have too."""

    name: ClassVar[str] = "useful"
    ranks_only: ClassVar[bool] = True
    compares_images: ClassVar[bool] = True
    candidates: int = option(CANDIDATES, "Most similar images that are verified.", minimum=1)
    min_inliers: int = option(
        MIN_INLIERS, "Fewest matches that make two images partners.", minimum=4
    )
    favour: str = option(
        "auto",
        "Points that keep their word, or that match. auto: words for bow and rootsift.",
        choices=("auto", *_FAVOURS),
    )

    def for_encoder(self, encoder: Encoder) -> Self:
        is_words = self.favour == "auto" and isinstance(encoder, Bow)
        return replace(self, favour="words") if is_words else self

    def needs(self) -> Needs:
        return Needs(words=NEEDED_WORDS)

    def fit(self, collection: Collection) -> Record:
        neighbours = NeighbourGraph.gather(collection, self.candidates, self.min_inliers)
        return {
            **nested("witnesses", neighbours.record),
            **nested("partners", Partners.find(collection, neighbours)),
            "model.images_with": images_with(collection),
            "model.images": len(collection.photos),
        }

    def select(self, features: Features, context: Context) -> Array:
        state, words = context.state, context.words(TWO_WORDS)
        neighbours = NeighbourGraph(unnested("witnesses", state), self.candidates, self.min_inliers)
        if "model.images" not in state:
            return _as_saved_with_a_network(features, context, neighbours)
        group = Partners(unnested("partners", state), neighbours).group(features, context)
        common = state["model.images_with"][words.ids[:, 0]]
        by_chance = group.images * common / (state["model.images"] + _UNSEEN_IMAGES)
        cues = {
            "confirmations": np.log1p(group.confirmations),
            "word in the group": np.log1p(np.maximum(group.word_counts - by_chance, 0)),
            "word in the collection": np.log1p(common),
            **own_cues(features, words),
        }
        favours_matches = self.favour != "words"
        score = np.sum(
            [_WEIGHTS[name][favours_matches] * cue for name, cue in cues.items()], axis=0
        )
        score -= _REPEAT_COST * repeats(words.ids[:, 0], np.argsort(-score, kind="stable"))
        return np.lexsort((-score, favours_matches & (group.confirmations == 0)))


def own_cues(features: Features, words: Assignment) -> dict[str, Array]:
    """What one image tells of its points, in units that don't depend on the detector."""
    distances = np.sqrt(words.distances) / (np.sqrt(words.distances[:, 0]).mean() + 1e-6)
    cues = {
        "word in the image": np.log(np.bincount(words.ids.ravel())[words.ids[:, 0]]),
        "distance to the word": distances[:, 0],
        "margin to the next word": distances[:, -1] - distances[:, 0],
        "distance from the subject": np.square(features.xy / features.image_size - _SUBJECT).sum(1),
    }
    if features.size is not None:
        sizes = np.log(np.maximum(features.size, 0.1))
        sizes -= np.median(sizes)
        cues |= {"size": sizes, "size squared": sizes**2}
    if features.response is not None:
        cues["strength"] = 1 - np.argsort(features.strongest_first()) / len(features)
    return cues


def repeats(words: Array, best_first: Array) -> Array:
    """For each point, how many better ones have its word. One pattern must not take the budget."""
    order = best_first[np.argsort(words[best_first], kind="stable")]
    earlier = np.empty(len(words), int)
    earlier[order] = np.arange(len(words)) - np.searchsorted(words[order], words[order])
    return earlier


def _as_saved_with_a_network(features: Features, context: Context, graph: NeighbourGraph) -> Array:
    """Saved selectors that hold `learned`'s state keep the ranking that they were saved with."""
    learnt = retrieval_value(features, context, context.state)
    counts = graph.confirmations(features, context)
    earlier = repeats(context.words(WORDS).ids[:, 0], np.lexsort((-learnt, -counts)))
    return np.lexsort((-learnt, -counts * 0.3**earlier))
