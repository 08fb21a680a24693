"""Turns the scores of a run's trials into its metrics, verdicts and per-item table."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from keysieve.comparison import Comparison, Score, averaged
from keysieve.metrics.intervals import paired_interval
from keysieve.results import Result

_TIMING_NOISE = 0.05


def _pooled(scores: Sequence[Score]) -> Score:
    """Folds score different queries against the same database."""
    items = [item for score in scores for item in score.items]
    return Score(items, averaged([score.totals for score in scores]))


def summarise(result: Result, folds: Sequence[Comparison]) -> list[dict[str, Any]]:
    """Fill in the result's figures, and give the rows of its per-item table."""
    own = _pooled([fold.own for fold in folds])
    labels = [label for fold in folds for label in fold.trial.labels]
    facts = [row for fold in folds for row in fold.outcome.facts] or [{}] * len(labels)
    rows: list[dict[str, Any]] = [
        {"item": name, "group": group, **item, **more}
        for (name, group), item, more in zip(labels, own.items, facts, strict=True)
    ]
    quality = averaged(own.items)
    metrics = result.metrics = quality | own.totals
    saved = metrics.get("time_query_all_s", 0) - metrics["time_query_s"]
    if saved > _TIMING_NOISE * metrics["time_query_s"]:
        metrics["payback_queries"] = ceil(metrics["time_selection_s"] / saved)

    for name in folds[0].controls:
        control = _pooled([fold.controls[name] for fold in folds])
        result.controls[name] = averaged(control.items) | control.totals
        for row, item in zip(rows, control.items, strict=True):
            row |= {f"{metric}_of_{name}": value for metric, value in item.items()}
        for metric in quality:
            paired = [row for row in rows if metric in row]
            differences = [row[metric] - row[f"{metric}_of_{name}"] for row in paired]
            interval = paired_interval(differences, [row["group"] for row in paired])
            label = f"{metric}_vs_{name}"
            metrics[label] = interval.mean
            if interval.low is not None and interval.high is not None:
                metrics[f"{label}_low"], metrics[f"{label}_high"] = interval.low, interval.high
            # One random draw differs from the mean of several by chance alone.
            if metric == result.primary and not folds[0].is_a_draw_of(name):
                result.verdicts[name] = interval.verdict
    return rows
