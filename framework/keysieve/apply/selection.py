"""Selects among one image's features."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from keysieve.apply.detection import ImageFeatures, OpencvFeatures, Unknown, adopt
from keysieve.apply.fitting import ImageSet, PathLike, fit_chain
from keysieve.contracts.detectors import Detector
from keysieve.contracts.registry import make_plugin, task_named
from keysieve.contracts.selectors import Selector
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.settings import check_budget
from keysieve.images.photos import View
from keysieve.stages.saved import saved_selector
from keysieve.stages.selection import Budget, cut
from keysieve.stages.selector_plan import SelectorPlan
from keysieve.stages.workspace import Workspace

Selectors: TypeAlias = PathLike | Selector | Sequence[str | Selector]


def select(
    features: Features | OpencvFeatures,
    selector: Selectors = "learned",
    *,
    budget: Budget = None,
    image: Array | None = None,
    detector: str | Detector | None = None,
    collection: ImageSet | None = None,
    task: str | None = None,
    seed: int = 0,
    cache: PathLike | None = None,
    **options: Any,
) -> ImageFeatures:
    """The kept features, best first. Their `indices` are their rows in `features`.

    A selector that learns is fitted on the first call, and later calls find it in memory.

    Args:
        features: What `detect` gave, other `Features`, or OpenCV's (keypoints, descriptors). For
            a selector that needs no descriptors, OpenCV's keypoints alone will do.
        selector: A name, a `Selector`, a list of these to chain, or a saved selector's file.
        budget: The most to keep: a share such as 0.1, or a count such as 500. Unset: what the
            selector's own rule keeps, or a quarter if it only ranks.
        image: The grey, BGR or BGRA image, for features that did not come from `detect`.
        detector: What found such features. OpenCV's SIFT is recognised without it.
        collection: What to learn from: the features of several images, or a folder of photographs.
        task: The task that the features are for, as some defaults depend on it. Unset: the usual
            one for image pairs.
        seed: Seeds every random choice.
        cache: A folder that keeps fitted selectors for later programs.
        options: The named selector's options, such as `gamma=10`.
    """
    plan = plan_for(selector, budget, task, options)
    return selected(adopt(features, image, detector), plan, collection, seed, cache)


def plan_for(
    selector: Selectors, budget: Budget, task: str | None, options: dict[str, Any]
) -> SelectorPlan:
    """The selectors and the budget that a caller asked for."""
    budget = budget.item() if isinstance(budget, np.generic) else budget
    check_budget(budget)
    task = task_named(task).name
    if options and not (isinstance(selector, str) and not _is_file(selector)):
        raise KeysieveError(
            f"Options such as {next(iter(options))}= go with one selector's name. In a chain, use "
            "keysieve.api.make_plugin(Selector, NAME, OPTIONS)."
        )
    if isinstance(selector, str | os.PathLike) and _is_file(selector):
        saved = saved_selector(Path(selector).expanduser())
        return SelectorPlan(saved.chain.selectors, budget, saved).for_task(task)
    given = selector if isinstance(selector, list | tuple) else [selector]
    return SelectorPlan([_selector(each, options) for each in given], budget).for_task(task)


def selected(
    own: ImageFeatures,
    plan: SelectorPlan,
    collection: ImageSet | None = None,
    seed: int = 0,
    cache: PathLike | None = None,
) -> ImageFeatures:
    """What the plan keeps, after fitting it if need be."""
    if not len(own):
        return own.take(np.empty(0, np.intp))

    for each in plan.selectors:
        _check_pixels(each, own)
    plan.check(None if isinstance(own.detector, Unknown) else own.detector, own)
    chain = (
        plan.saved.chain if plan.saved else fit_chain(plan.selectors, own, collection, seed, cache)
    )
    known = own.known()
    workspace = Workspace(
        own.detector, own.max_size, seed, device=own.device, known={known.photo: known}
    )
    ranked = replace(chain, budget=plan.budget).ranked(workspace, View(known.photo))
    rows, weights = cut(ranked, plan.budget)
    return own.take(rows) if weights is None else replace(own.take(rows), weights=weights.copy())


def _is_file(selector: PathLike) -> bool:
    """A plugin's name holds no dot or slash."""
    return not isinstance(selector, str) or not selector.replace("-", "_").isidentifier()


def _selector(given: object, options: dict[str, Any]) -> Selector:
    selector = make_plugin(Selector, given, options) if isinstance(given, str) else given
    if not isinstance(selector, Selector):
        raise KeysieveError(f"{given!r} is neither a selector's name nor an instance of Selector.")
    return selector


def _check_pixels(selector: Selector, features: ImageFeatures) -> None:
    needs, label = selector.needs(), f"selector={selector.name}"
    if features.photo is None and (needs.image or needs.redetection or needs.models):
        raise KeysieveError(f"{label} needs the image. Pass image=, or use keysieve.detect.")
    if needs.redetection and isinstance(features.detector, Unknown):
        raise KeysieveError(
            f"{label} detects again in changed images. Name the detector that found these "
            "features, as in detector='orb'."
        )
