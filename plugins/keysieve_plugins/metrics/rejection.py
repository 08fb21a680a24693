"""Whether a search can tell that the object is not there."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from math import inf
from typing import ClassVar, Self

from keysieve.api import MetricContext, Query, Record
from keysieve_plugins.metrics._base import QueryMetric

_QUERIES_PER_FALSE_MATCH = 100


@dataclass
class Found(QueryMetric):
    """Queries answered rightly, by a score that only 1% reach when their object is absent.

    Each query is also an absent one: without its object's images, it would get its best wrong hit.
    """

    name: ClassVar[str] = "found_at_1pct_false"
    label: ClassVar[str] = "found at 1% false matches"
    _threshold = -inf

    def calibrated(self, predictions: Sequence[Record]) -> Self:
        wrong = sorted(p["best_wrong"] for p in predictions if p.get("best_wrong") is not None)
        metric = copy(self)
        if wrong:
            metric._threshold = wrong[-1 - len(wrong) // _QUERIES_PER_FALSE_MATCH]
        return metric

    def score(self, prediction: Record, query: Query, context: MetricContext) -> float | None:
        right, wrong = prediction.get("best_right"), prediction.get("best_wrong")
        if right is None or wrong is None:
            return None
        return float(right > max(wrong, self._threshold))
