"""Turns the scores of a run's trials into its metrics, verdicts and per-item table."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from keysieve.comparison import Comparison, Score, averaged
from keysieve.metrics.intervals import paired_interval
from keysieve.results import Result, labels_key
from keysieve.tasks.base import Chance

_TIMING_NOISE = 0.05
_DEVIATIONS = 3


def _pooled(scores: Sequence[Score]) -> Score:
    """Folds score different queries against the same database."""
    items = [item for score in scores for item in score.items]
    points = frozenset(key for score in scores for key in score.points)
    return Score(items, averaged([score.totals for score in scores]), points)


def _at_chance(rows: Sequence[dict[str, Any]], chances: Sequence[Chance], column: str) -> str:
    """A warning if the scores of all points, in `column`, can't be told from guesses."""
    guesses = (guess for each in chances for guess in zip(each.means, each.deviations, strict=True))
    scored = [(row, *guess) for row, guess in zip(rows, guesses, strict=True) if column in row]
    if not scored:
        return ""
    score, chance = np.mean([(row[column], mean) for row, mean, _ in scored], axis=0)
    by_group: dict[str, float] = defaultdict(float)
    for row, _, deviation in scored:
        by_group[row["group"]] += deviation  # The items of a group may all be lucky together.
    luck = _DEVIATIONS * float(np.linalg.norm(list(by_group.values()))) / len(scored)
    if score - chance >= max(luck, chances[0].least_gain):
        return ""
    return (
        f"This benchmark can't tell selectors apart: with all points, {chances[0].metric} is "
        f"{score:.3f}, where guessing gives {chance:.3f}. Check that the ground truth belongs to "
        "these images and that the detector suits them, or add images."
    )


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

    result.provenance["same_points"] = []
    for name in folds[0].controls:
        control = _pooled([fold.controls[name] for fold in folds])
        result.controls[name] = averaged(control.items) | control.totals
        if same_points := control.points == own.points:
            result.provenance["same_points"].append(name)
        if shortfall := result.shortfall(name):
            result.warnings.append(
                f"The control {name} keeps {shortfall}, as its own rule allows no more. It is no "
                "comparison at equal counts."
            )
        for row, item in zip(rows, control.items, strict=True):
            row |= {f"{metric}_of_{name}": value for metric, value in item.items()}
        for metric in quality:
            paired = [row for row in rows if metric in row]
            sides = ([row[c] for row in paired] for c in (metric, f"{metric}_of_{name}", "group"))
            interval = paired_interval(*sides, same_points=same_points)
            label = f"{metric}_vs_{name}"
            metrics[label] = interval.mean
            if interval.low is not None and interval.high is not None:
                metrics[f"{label}_low"], metrics[f"{label}_high"] = interval.low, interval.high
            # One random draw differs from the mean of several by chance alone.
            if metric == result.primary and not folds[0].is_a_draw_of(name):
                result.verdicts[name] = interval.verdict
    chances = [fold.trial.chance() for fold in folds]
    column = chances[0].metric + ("" if metrics["kept_fraction"] == 1 else "_of_all")
    if warning := _at_chance(rows, chances, column):
        result.warnings.append(warning)
    result.provenance |= {"at_chance": bool(warning), "labels": labels_key(rows)}
    return rows
