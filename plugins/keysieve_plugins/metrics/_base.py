"""What the built-in metrics of each task share."""

from typing import ClassVar

from keysieve.api import Metric


class Share(Metric):
    """A score from 0 to 1, whose intervals are shown only when it is primary."""

    range: ClassVar[tuple[float, float]] = (0, 1)
    is_featured: ClassVar[bool] = False


class PairMetric(Share):
    """A score of one image pair. Distances are in the target's original pixels."""

    tasks: ClassVar[tuple[str, ...]] = ("matching",)


class QueryMetric(Share):
    """A score of one query. It is undefined for a query without positives."""

    tasks: ClassVar[tuple[str, ...]] = ("retrieval",)


def share(part: float, whole: float) -> float:
    """A ratio that is 0, not undefined, when there is nothing to count."""
    return float(part / whole) if whole else 0.0
