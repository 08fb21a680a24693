"""Runs a task or a metric on a few items, with all points, one point an image, and none."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from keysieve.authoring.exercises import Cases
from keysieve.authoring.samples import Samples, data_for
from keysieve.contracts.metrics import Metric
from keysieve.contracts.registry import make_plugin, registry
from keysieve.contracts.tasks import Task, checked_split
from keysieve.core.errors import KeysieveError
from keysieve.runs.benchmark import primary_measure, trainer_for
from keysieve.runs.measures import measures_of
from keysieve.runs.plan import Plan
from keysieve.runs.predictions import Predictor, fit_predictor, predict, predict_item
from keysieve.runs.scoring import calibrated, score_item
from keysieve.stages.thinning import Thinning, thin

_ITEMS = 3


def _thinnings(task: Task, samples: Samples) -> Iterator[tuple[str, Predictor, Thinning]]:
    data, workspace = data_for(task), samples.fresh_workspace()
    plan = Plan.from_config({"selector": "random", "apply_to": "both", "repeats": 1})
    plan = replace(plan, named_task=task).for_data(type(data))
    if type(task) in registry().sources:  # Else its metrics aren't installed either.
        primary_measure(plan, data)
    split = checked_split(next(iter(task.splits(data, plan.settings.folds))))
    split = replace(split, items=split.items[:_ITEMS])
    trainer = trainer_for(plan, data, split, workspace)
    predictor, chain = fit_predictor(plan, data, split, trainer), plan.selection.fit(trainer)
    for label, budget in ("many keypoints", None), ("one keypoint", 1), ("no keypoint", 0):
        budgets = [budget] * len(predictor.views)
        yield label, predictor, thin(chain, workspace, predictor.views, budgets)


def task_cases(task: Task, samples: Samples) -> Cases:
    def predictions(predictor: Predictor, thinning: Thinning) -> list[Any]:
        context = predictor.context(thinning, predictor.index(thinning, keep=True))
        items = predictor.split.items
        return [dict(predict_item(predictor, thinning, context, item)[0][0]) for item in items]

    for label, predictor, thinning in _thinnings(task, samples):
        yield label, partial(predictions, predictor, thinning)


def metric_cases(metric: Metric, samples: Samples) -> Cases:
    defined: dict[str, list[set[str]]] = {}

    def scores(task: str, predictor: Predictor, thinning: Thinning) -> list[Any]:
        predictions = predict(predictor, thinning, keep_index=True)
        ready, context = calibrated(metric, predictions), predictor.context(thinning)
        rows = [score_item(ready, predictions, context, n) for n in range(len(predictions.items))]
        if defined.setdefault(task, [*map(set, rows)]) != [*map(set, rows)]:
            raise KeysieveError("it must give a failed prediction a bad score, not None")
        return rows

    measures_of([metric])
    for task in metric.tasks:
        for label, predictor, thinning in _thinnings(make_plugin(Task, task), samples):
            yield f"{task} with {label}", partial(scores, task, predictor, thinning)
