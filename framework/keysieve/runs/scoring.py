"""Scores predictions with each metric. A new metric meets cached predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from keysieve.contracts.metrics import Metric, checked_scores
from keysieve.contracts.plugin import blaming
from keysieve.core.digests import joined
from keysieve.runs.context import SplitContext
from keysieve.runs.costs import sizes
from keysieve.runs.predictions import Predictions


@dataclass(frozen=True)
class Scores:
    """Each item's metrics, the sizes of what was kept, and a digest of each draw's points."""

    items: list[dict[str, float]]
    sizes: dict[str, float]
    points: frozenset[str]


def averaged(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each name over the rows that have it."""
    values: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            values.setdefault(name, []).append(value)
    # The mean of equal numbers can differ from them in the last digit.
    return {n: v[0] if min(v) == max(v) else sum(v) / len(v) for n, v in values.items()}


def score(metrics: Sequence[Metric], predictions: Predictions) -> Scores:
    """Every metric of every item, as a mean over the repeats."""
    workspace, count = predictions.predictor.workspace, len(predictions.predictor.split.items)
    context = predictions.predictor.context(predictions.thinning)
    items: list[dict[str, float]] = [{} for _ in range(count)]
    for metric in metrics:
        key = joined(predictions.key, workspace.key_of(metric))
        if (entry := workspace.cache.find("scores", key)) is None:
            work = partial(score_item, calibrated(metric, predictions), predictions, context)
            rows = list(workspace.runner.map(f"Scoring: {metric.name}", work, range(count)))
            entry = workspace.cache.put("scores", key, {"items": rows}, 0.0)
        for item, row in zip(items, entry["items"], strict=True):
            item |= row
    return Scores(items, sizes(predictions), frozenset([predictions.key]))


def calibrated(metric: Metric, predictions: Predictions) -> Metric:
    """The metric, set up and ready to score these predictions."""
    ready = predictions.predictor.workspace.ready(metric)
    with blaming(metric):
        return ready.calibrated([each for repeats in predictions.items for each in repeats])


def score_item(
    metric: Metric, predictions: Predictions, context: SplitContext, position: int
) -> dict[str, float]:
    """One metric of one item, as a mean over the repeats."""
    item, names = predictions.predictor.split.items[position], list(metric.labels())
    repeats = predictions.items[position][: None if metric.uses_prediction else 1]
    with blaming(metric, item.id):
        return averaged(
            [checked_scores(metric.score(p, item, context), metric, names) for p in repeats]
        )
