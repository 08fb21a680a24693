"""Mean average precision, under the Oxford and the Revisited protocols."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from keysieve.api import Array, MetricContext, Query, Record
from keysieve_plugins.metrics._base import QueryMetric

_GUESSES = 200


@dataclass
class Map(QueryMetric):
    """Oxford's trapezoidal average precision, with junk removed."""

    name: ClassVar[str] = "map"
    label: ClassVar[str] = "mAP"
    protocol: ClassVar[str | None] = None

    def ignored(self, prediction: Record) -> Array:
        """The ranks of the images that count neither way, besides the junk."""
        return np.empty(0, int)

    def score(self, prediction: Record, query: Query, context: MetricContext) -> float | None:
        ranks = ranks_without(prediction["ranks"], self.ignored(prediction))
        applies = self.protocol in (None, context.data.protocol)
        return average_precision(ranks) if applies and len(ranks) else None


@dataclass
class MapWithoutSelf(Map):
    """Average precision with the query's own image ignored."""

    name: ClassVar[str] = "map_without_self"
    label: ClassVar[str] = "mAP without self"

    def ignored(self, prediction: Record) -> Array:
        return np.array([] if prediction["own_rank"] is None else [prediction["own_rank"]], int)


@dataclass
class MapMedium(Map):
    """In the Revisited protocol, average precision on all positives. It equals `map`."""

    name: ClassVar[str] = "map_medium"
    label: ClassVar[str] = "mAP medium"
    protocol: ClassVar[str | None] = "revisited"


@dataclass
class MapEasy(MapMedium):
    """In the Revisited protocol, average precision with the hard positives ignored."""

    name: ClassVar[str] = "map_easy"
    label: ClassVar[str] = "mAP easy"

    def ignored(self, prediction: Record) -> Array:
        return np.asarray(prediction["hard_ranks"])


@dataclass
class MapHard(MapMedium):
    """In the Revisited protocol, average precision with the easy positives ignored."""

    name: ClassVar[str] = "map_hard"
    label: ClassVar[str] = "mAP hard"

    def ignored(self, prediction: Record) -> Array:
        return np.setdiff1d(prediction["ranks"], prediction["hard_ranks"])


def ranks_without(ranks: Array, ignored: Array) -> Array:
    """What sorted ranks become once the images at the sorted ranks `ignored` are taken out."""
    kept = np.setdiff1d(ranks, ignored) if len(ignored) else ranks
    return np.asarray(kept - np.searchsorted(ignored, kept))


def average_precision(ranks: Array) -> float:
    """Oxford's trapezoidal average precision, from the ranks of all positives."""
    return float(_precisions(ranks).mean())


def _precisions(ranks: Array) -> Array:
    found = np.arange(ranks.shape[-1])
    before = np.where(ranks == 0, 1, found / np.maximum(ranks, 1))
    return np.asarray((before + (found + 1) / (ranks + 1)) / 2)


@cache
def ap_by_chance(positives: int, images: int) -> tuple[float, float]:
    """The mean and the deviation of the average precision of rankings at random, by simulation."""
    if not positives:
        return 0.0, 0.0
    rng = np.random.default_rng(0)
    ranks = np.sort([rng.choice(images, positives, replace=False) for _ in range(_GUESSES)])
    scores = _precisions(ranks).mean(axis=1)
    return float(scores.mean()), float(scores.std())
