"""One run, from a plan to its folder. It knows nothing of Hydra or MLflow."""

from collections.abc import Mapping
from functools import partial
from time import perf_counter

from keysieve.contracts.datasets import Data, Split
from keysieve.contracts.selectors import Selector
from keysieve.runs.benchmark import (
    DetectedData,
    benchmark_key,
    detect,
    primary_measure,
    trainer_for,
)
from keysieve.runs.controls import score_control, usable_controls
from keysieve.runs.costs import times
from keysieve.runs.plan import Plan
from keysieve.runs.predictions import fit_predictor, predict, thinned_views
from keysieve.runs.records import write_run
from keysieve.runs.results import Result
from keysieve.runs.scoring import score
from keysieve.runs.summary import Fold, summarise
from keysieve.stages.thinning import thin
from keysieve.stages.workspace import Workspace


def run(plan: Plan, data: Data, result: Result, *, quiet: bool = False) -> None:
    """Carry out a plan that `load` has settled, fill in `result`, and write its folder."""
    start = perf_counter()
    with plan.workspace(quiet=quiet) as workspace:
        detected = detect(plan, data, workspace)
        controls, left_out = usable_controls(plan, detected.sample)
        result.warnings += [*detected.warnings, *left_out]
        result.task, result.primary = plan.task.name, primary_measure(plan, detected.data).name
        result.benchmark = benchmark_key(plan, detected)
        work = partial(score_split, plan, detected, controls, workspace)
        folds = detected.over_splits(work, workspace.runner)
        rows = summarise(result, plan, detected, folds)
        write_run(result, plan, folds, rows, start)
        if (path := plan.settings.save_selector) is not None:
            plan.selection.save(path, folds[0].chain, folds[0].trainer, detected.sample)


def score_split(
    plan: Plan,
    detected: DetectedData,
    controls: Mapping[str, Selector],
    workspace: Workspace,
    split: Split,
) -> Fold:
    """Fit, thin, predict and score; then the same for each control."""
    trainer = trainer_for(plan, detected.data, split, workspace)
    chain, views, kept = plan.selection.fit(trainer), thinned_views(plan, split), None
    if plan.selection.thins:
        kept = thin(chain, workspace, views, [plan.selection.budget] * len(views))
    predictor = fit_predictor(plan, detected.data, split, trainer)
    predictions = predict(predictor, kept or predictor.all_points, keep_index=True)
    scores = score(plan.metrics, predictions)
    rivals = {name: score_control(c, predictions, plan, trainer) for name, c in controls.items()}
    share = 1 / len(detected.splits) if detected.has_own_images else 1
    seconds = times(chain, predictions, with_all="all" in controls, share=share)
    return Fold(trainer, chain, predictions, scores, rivals, seconds)
