"""Turns the scores of a run's folds into its metrics, verdicts and per-item table."""

import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from math import ceil
from typing import Any

import cv2
import numpy as np

from keysieve.compute.threads import thread_count
from keysieve.core.errors import KeysieveError
from keysieve.runs.benchmark import DetectedData
from keysieve.runs.costs import pooled_sizes, pooled_times
from keysieve.runs.intervals import paired_interval
from keysieve.runs.measures import measures_of
from keysieve.runs.options import applying_command
from keysieve.runs.plan import Plan
from keysieve.runs.predictions import Predictions
from keysieve.runs.results import Result, labels_key
from keysieve.runs.scoring import Scores, averaged
from keysieve.stages.selection import SelectorChain
from keysieve.stages.training import Trainer
from keysieve.storage.cache import processor

_TIMING_NOISE = 0.05
_DEVIATIONS = 3

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Fold:
    """All that a run found on one split of its data."""

    trainer: Trainer
    chain: SelectorChain
    predictions: Predictions
    scores: Scores
    controls: Mapping[str, Scores]
    seconds: Mapping[str, float]


def summarise(result: Result, plan: Plan, data: DetectedData, folds: Sequence[Fold]) -> list[Row]:
    """Fill in the result's figures, and give the rows of its per-item table."""
    own = _pooled(data, folds, [fold.scores for fold in folds])
    items = [item for split in data.splits for item in split.items]
    costs = [row for fold in folds for row in fold.predictions.stored["costs"]]
    rows: list[Row] = [
        {"item": item.id, "group": item.group, **scores, **more}
        for item, scores, more in zip(items, own.items, costs, strict=True)
    ]
    times, counts = [fold.seconds for fold in folds], [len(split.items) for split in data.splits]
    seconds = averaged(times)
    if data.has_own_images:
        seconds = pooled_times(times, [fold.chain for fold in folds], counts)
    result.metrics = averaged(own.items) | own.sizes | {"time_detect_s": data.seconds} | seconds
    if result.primary not in result.metrics:
        raise KeysieveError(f"{result.primary} is undefined for every item of this dataset.")
    saved = result.metrics.get("time_query_all_s", 0) - result.metrics["time_query_s"]
    if saved > _TIMING_NOISE * result.metrics["time_query_s"]:
        result.metrics["payback_queries"] = ceil(result.metrics["time_selection_s"] / saved)

    result.provenance = _provenance(result, plan, data, folds[0].trainer, rows)
    shown = [plan.task, *plan.fittables(), *map(plan.controls.__getitem__, folds[0].controls)]
    result.caveats = {plugin.name: plugin.caveat for plugin in shown if plugin.caveat}
    selectors = [(selector.name, selector.is_random) for selector in folds[0].chain.selectors]
    for name in folds[0].controls:
        _compare(result, rows, own, name, _pooled(data, folds, [f.controls[name] for f in folds]))
        if selectors == [(name, True)]:  # One random draw differs from several by chance alone.
            del result.verdicts[name]
    if warning := _at_chance(result, rows, plan, data):
        result.warnings.append(warning)
        result.provenance["at_chance"] = True
    return rows


def _pooled(data: DetectedData, folds: Sequence[Fold], scores: Sequence[Scores]) -> Scores:
    """Splits score different items. Their sizes add up unless they store the same images."""
    items = [item for each in scores for item in each.items]
    points = frozenset(key for each in scores for key in each.points)
    sizes, counts = (
        [each.sizes for each in scores],
        [len(split.stored) for split in data.splits],
    )
    return Scores(
        items, pooled_sizes(sizes, counts) if data.has_own_images else averaged(sizes), points
    )


def _compare(result: Result, rows: Sequence[Row], own: Scores, name: str, control: Scores) -> None:
    """Add one control's scores, the differences from it, and the verdict."""
    result.controls[name] = averaged(control.items) | control.sizes
    if same_points := control.points == own.points:
        result.provenance["same_points"].append(name)
    if shortfall := result.shortfall(name):
        result.warnings.append(
            f"The control {name} keeps {shortfall}, as its own rule allows no more. It is no "
            "comparison at equal counts."
        )
    for row, ours, theirs in zip(rows, own.items, control.items, strict=True):
        if lone := sorted(ours.keys() ^ theirs.keys()):
            raise KeysieveError(
                f"The metric {lone[0]} scores {row['item']} for only one of this run and the "
                f"control {name}. It must give a failed prediction a bad score, not None: leaving "
                "failures out would reward them."
            )
        row |= {f"{metric}_of_{name}": value for metric, value in theirs.items()}
    for metric in averaged(own.items):
        paired = [row for row in rows if metric in row]
        sides = ([row[c] for row in paired] for c in (metric, f"{metric}_of_{name}", "group"))
        interval, label = paired_interval(*sides, same_points=same_points), f"{metric}_vs_{name}"
        result.metrics[label] = interval.mean
        if interval.low is not None and interval.high is not None:
            result.metrics |= {f"{label}_low": interval.low, f"{label}_high": interval.high}
        if metric == result.primary:
            result.verdicts[name] = interval.verdict(result.measure(metric).sign)


def _at_chance(result: Result, rows: Sequence[Row], plan: Plan, data: DetectedData) -> str:
    """A warning if the scores of all points can't be told from guesses."""
    chances = [c for split in data.splits if (c := plan.task.chance(data.data, split))]
    if not chances:
        return ""
    metric = chances[0].metric
    column = metric if result.metrics["kept_fraction"] == 1 else f"{metric}_of_all"
    guesses = (guess for each in chances for guess in zip(each.means, each.deviations, strict=True))
    scored = [(row, *guess) for row, guess in zip(rows, guesses, strict=True) if column in row]
    if not scored:
        return ""
    score, chance = np.mean([(row[column], mean) for row, mean, _ in scored], axis=0)
    by_group: dict[str, float] = defaultdict(float)
    for row, _, deviation in scored:
        by_group[row["group"]] += deviation  # The items of a group may all be lucky together.
    luck = _DEVIATIONS * float(np.linalg.norm(list(by_group.values()))) / len(scored)
    if result.measure(metric).sign * (score - chance) >= max(luck, chances[0].least_gain):
        return ""
    return (
        f"This benchmark can't tell selectors apart: with all points, {metric} is {score:.3f}, "
        f"where guessing gives {chance:.3f}. Check that the ground truth belongs to these images "
        "and that the detector suits them, or add images."
    )


@cache
def _versions() -> dict[str, str]:
    libraries = ("keysieve", "numpy", "scipy", "numba", "scikit-learn")
    versions = {name: version(name) for name in libraries}
    return {"python": platform.python_version(), "opencv": cv2.__version__, **versions}


def _provenance(
    result: Result, plan: Plan, data: DetectedData, trainer: Trainer, rows: Sequence[Row]
) -> dict[str, Any]:
    saved = plan.selection.saved
    return {
        "dataset": {
            "name": plan.dataset.name,
            "fingerprint": result.benchmark,
            "synthetic": data.data.synthetic,
            "images": len(data.data.photos()),
            "items": len(rows),
            "groups": len({row["group"] for row in rows}),
            "folds": len(data.splits),
            "caveats": list(data.data.caveats()),
            "skipped": list(data.skipped),
        },
        "nouns": [plan.task.item_noun, data.data.group_noun() or plan.dataset.group_noun],
        "measures": [
            asdict(m) for m in measures_of(plan.metrics).values() if m.name in result.metrics
        ],
        "labels": labels_key(rows),
        "same_points": [],
        "at_chance": False,
        "code": plan.code(),
        "command": applying_command(plan),
        "fitted_on": trainer.fitted_on | (saved.fitted_on if saved else {}),
        "versions": _versions(),
        "processor": processor(),
        "threads": thread_count(),
    }
