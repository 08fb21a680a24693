"""Scores the controls: all points, and trivial selectors at the run's own count in each image."""

from collections.abc import Sequence

from keysieve.contracts.selectors import Selector
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.runs.plan import Plan
from keysieve.runs.predictions import Predictions, predict
from keysieve.runs.scoring import Scores, averaged, score
from keysieve.stages.selection import SelectorChain
from keysieve.stages.selector_plan import check_plugin_fits
from keysieve.stages.thinning import Thinning, thin
from keysieve.stages.training import Trainer


def usable_controls(plan: Plan, sample: Features) -> tuple[dict[str, Selector], list[str]]:
    """The controls that can handle features like these, and a warning for each other one."""
    usable, warnings = {}, []
    for name, control in plan.controls.items() if plan.encoder.uses_keypoints() else ():
        try:
            check_plugin_fits(control, plan.detector, sample)
            usable[name] = control
        except KeysieveError as error:
            warnings.append(f"The control {name} is left out: {error}")
    return usable, warnings


def score_control(control: Selector, own: Predictions, plan: Plan, trainer: Trainer) -> Scores:
    """A control's scores at the counts of `own`. A random one's are the mean of several draws."""
    predictor, counts = own.predictor, own.thinning.counts
    thinnings: Sequence[Thinning] = [predictor.all_points]
    keeps_all = control.ranks_only and counts == predictor.all_points.counts
    if control.name != "all" and not keeps_all:
        fitted = trainer.fit(control)
        thinnings = [
            thin(SelectorChain([fitted], draw), predictor.workspace, predictor.views, counts)
            for draw in range(plan.settings.draws if control.is_random else 1)
        ]
    draws = [
        score(plan.metrics, predict(predictor, each, keep_index=each is predictor.all_points))
        for each in thinnings
    ]
    return Scores(
        [averaged(rows) for rows in zip(*(draw.items for draw in draws), strict=True)],
        averaged([draw.sizes for draw in draws]),
        frozenset(key for draw in draws for key in draw.points),
    )
