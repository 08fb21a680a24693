"""One run, from a plan to its folder. It knows nothing of Hydra or MLflow."""

from time import perf_counter

from keysieve.contracts.datasets import Data
from keysieve.runs.benchmark import benchmark_key, detect, primary_measure, trainer_for
from keysieve.runs.controls import score_control, usable_controls
from keysieve.runs.costs import times
from keysieve.runs.plan import Plan
from keysieve.runs.predictions import fit_predictor, predict
from keysieve.runs.records import write_run
from keysieve.runs.results import Result
from keysieve.runs.scoring import score
from keysieve.runs.summary import Fold, summarise
from keysieve.stages.thinning import thin


def run(plan: Plan, data: Data, result: Result, *, quiet: bool = False) -> None:
    """Carry out a plan that `load` has settled, fill in `result`, and write its folder."""
    start, selection, folds = perf_counter(), plan.selection, []
    with plan.workspace(quiet=quiet) as workspace:
        detected = detect(plan, data, workspace)
        controls, left_out = usable_controls(plan, detected.sample)
        result.warnings += [*detected.warnings, *left_out]
        result.task, result.primary = plan.task.name, primary_measure(plan, detected.data).name
        result.benchmark = benchmark_key(plan, detected)

        for split in detected.splits:
            trainer = trainer_for(plan, detected.data, split, workspace)
            predictor = fit_predictor(plan, detected.data, split, trainer)
            chain, kept = selection.fit(trainer), predictor.all_points
            if selection.thins:
                budgets = [selection.budget] * len(predictor.views)
                kept = thin(chain, workspace, predictor.views, budgets)
            predictions = predict(predictor, kept, keep_index=True)
            scores = score(plan.metrics, predictions)
            rivals = {n: score_control(c, predictions, plan, trainer) for n, c in controls.items()}
            seconds = times(chain, predictions, with_all="all" in controls)
            folds.append(Fold(trainer, chain, predictions, scores, rivals, seconds))

        rows = summarise(result, plan, detected, folds)
        write_run(result, plan, folds, rows, start)
        if (path := plan.settings.save_selector) is not None:
            selection.save(path, folds[0].chain, folds[0].trainer, detected.sample)
