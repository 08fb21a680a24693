"""Counts and shares of a pair's matches."""

from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from keysieve.api import MetricContext, Pair, Record
from keysieve_plugins.metrics._base import PairMetric, share
from keysieve_plugins.metrics.repeatability import seen_by_both
from keysieve_plugins.tasks.matching import is_correct


@dataclass
class Precision(PairMetric):
    """Correct matches over matches."""

    name: ClassVar[str] = "precision"

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float:
        return share(is_correct(prediction, pair).sum(), len(prediction["inliers"]))


@dataclass
class InlierRatio(PairMetric):
    """RANSAC's inliers over matches."""

    name: ClassVar[str] = "inlier_ratio"

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float:
        return share(prediction["inliers"].sum(), len(prediction["inliers"]))


@dataclass
class MatchCount(PairMetric):
    """The matches that the matcher proposes."""

    name: ClassVar[str] = "matches"
    unit: ClassVar[str] = "count"
    range: ClassVar[tuple[float, float]] = (0, inf)

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float:
        return len(prediction["inliers"])


@dataclass
class CorrectMatches(MatchCount):
    """Correct matches, each position counted once."""

    name: ClassVar[str] = "correct_matches"

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float:
        return distinct_correct(prediction, pair)


@dataclass
class MatchYield(PairMetric):
    """Correct matches over the kept points of the reference."""

    name: ClassVar[str] = "match_yield"

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float:
        return share(distinct_correct(prediction, pair), len(context.stored(pair.reference)))


@dataclass
class MatchingScore(PairMetric):
    """Correct matches over the smaller count of points that both images see."""

    name: ClassVar[str] = "matching_score"

    def score(self, prediction: Record, pair: Pair, context: MetricContext) -> float | None:
        if pair.homography is None:
            return None
        features = context.stored(pair.reference), context.query(pair.target)
        visible = min(map(len, seen_by_both(*features, pair.homography)))
        # A match just outside the shared area can be correct without counting as visible.
        return min(1.0, share(distinct_correct(prediction, pair), visible))


def distinct_correct(prediction: Record, pair: Pair) -> int:
    """The smaller number of distinct positions on the two sides of the correct matches."""
    correct = is_correct(prediction, pair)
    sides = (prediction[name][correct] for name in ("reference_xy", "target_xy"))
    return min(len(np.unique(xy[:, 0] + 1j * xy[:, 1])) for xy in sides)
