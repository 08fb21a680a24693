"""Scores of the first few results of a query."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import MetricContext, Query, Record, option
from keysieve_plugins.metrics._base import QueryMetric


@dataclass
class PrecisionAt(QueryMetric):
    """The share of positives in the top 1, 5 and 10. Revisited sets stop at the last positive."""

    name: ClassVar[str] = "precision_at"
    k: int = option(1, "The depth of the main score, which is added to those.", minimum=1)

    def _depths(self) -> dict[str, int]:
        return {f"precision_at_{k}": k for k in (self.k, 1, 5, 10)}

    def labels(self) -> Mapping[str, str]:
        return {name: f"precision at {k}" for name, k in self._depths().items()}

    def score(
        self, prediction: Record, query: Query, context: MetricContext
    ) -> Mapping[str, float] | None:
        if not len(ranks := prediction["ranks"]):
            return None
        last = ranks[-1] + 1 if context.data.protocol == "revisited" else np.inf
        depths = {name: min(k, last) for name, k in self._depths().items()}
        return {name: np.count_nonzero(ranks < depth) / depth for name, depth in depths.items()}


@dataclass
class NsScore(QueryMetric):
    """On UKBench, the images of the query's object in the top four."""

    name: ClassVar[str] = "ns_score"
    label: ClassVar[str] = "N-S score"
    range: ClassVar[tuple[float, float]] = (0, 4)

    def score(self, prediction: Record, query: Query, context: MetricContext) -> float | None:
        if context.data.protocol != "ukbench" or not len(prediction["ranks"]):
            return None
        return float(np.count_nonzero(prediction["ranks"] < 4))
