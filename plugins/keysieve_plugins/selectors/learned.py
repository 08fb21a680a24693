"""A selector that learns, without labels, which keypoints go on to match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Detector,
    Features,
    KeysieveError,
    Needs,
    Photo,
    Record,
    Selector,
    option,
    photos_in,
    training_photographs,
)
from keysieve_plugins.detectors.sift import FastSift, Sift
from keysieve_plugins.selectors._cues import descriptor_cues, matching_cues
from keysieve_plugins.selectors._network import fit_network, predict
from keysieve_plugins.selectors._retrieval_value import (
    NEEDED_WORDS,
    learn_value,
    retrieval_value,
)
from keysieve_plugins.selectors._warp_examples import warp_examples

SHIPPED = Path(__file__).with_name("learned_sift.npz")
"""Fitted with default options by plugins/make_learned.py."""


@dataclass
class Learned(Selector):
    """Ranks points by how likely they are to match, as learnt from unlabelled photographs."""

    name: ClassVar[str] = "learned"
    ranks_only: ClassVar[bool] = True
    source: str = option(
        "auto",
        "Learn from random warps (for matching) or a collection's own matches (for retrieval).",
        choices=("auto", "warps", "matches"),
    )
    train: str | None = option(
        None, "Photographs to learn from. Unset: the embedded ones for warps, else the database."
    )
    warps: int = option(8, "Warps of each photograph.", minimum=1)
    spread: float = option(
        0.015,
        "With warps: distance, as a share of the image, within which points compete.",
        minimum=0,
        maximum=1,
    )

    def for_task(self, task: str) -> Self:
        if self.source != "auto":
            return self
        return replace(self, source="matches" if task == "retrieval" else "warps")

    def needs(self) -> Needs:
        return Needs(words=NEEDED_WORDS if self.source == "matches" else ())

    def training_photos(self) -> Sequence[Photo] | None:
        if self.train is not None:
            return photos_in(Path(self.train).expanduser())
        if self.source == "matches":
            return None
        return [Photo(path.name, path) for path in training_photographs()]

    def shipped(self, detector: Detector) -> Path | None:
        is_default = replace(self, spread=0) == Learned(source="warps", spread=0)
        is_usual_sift = detector in (FastSift(), Sift())
        return SHIPPED if is_default and is_usual_sift else None

    def fit(self, collection: Collection) -> Record:
        if self.source == "matches":
            return learn_value(collection)
        examples = warp_examples(collection, self.warps)
        if not examples:
            raise KeysieveError(
                "selector=learned found no keypoints in its training photographs. Lower the "
                "detector's threshold, or give other photographs as selector.train."
            )
        width = descriptor_cues(collection.features(collection.photos[0])).shape[1]
        return fit_network(examples, collection, descriptor=width)

    def select(self, features: Features, context: Context) -> Array:
        if self.source == "matches":
            return np.argsort(-retrieval_value(features, context, context.state), kind="stable")
        chances = predict(context.state, matching_cues(features))
        return spread_out(features.xy, chances, self.spread * max(features.image_size))


def spread_out(xy: Array, scores: Array, radius: float) -> Array:
    """Rank by score, lowered for a point within `radius` of a better one.

    A second point on one spot adds no match, and a cluster of them fixes a homography poorly.
    """
    from keysieve_plugins.selectors._nearby import distance_to_first

    order = np.argsort(-scores, kind="stable")
    reach = radius + 0.5
    gaps = distance_to_first(xy[order], np.arange(len(xy)), reach)
    return order[np.argsort(-scores[order] * np.sqrt((gaps + 1e-3) / reach), kind="stable")]
