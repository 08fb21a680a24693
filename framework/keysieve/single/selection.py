"""Selects among one image's features."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.arrays import Array
from keysieve.contracts.context import Task
from keysieve.contracts.detectors import Detector
from keysieve.contracts.selectors import Selector
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.given import GivenBench, Scratch
from keysieve.plan import check_plugin_fits
from keysieve.registry import make_plugin
from keysieve.settings import check_budget
from keysieve.single.detection import ImageFeatures, OpencvFeatures, Unknown, adopt
from keysieve.single.fitting import Collection, PathLike, fit_sieve, saved_sieve
from keysieve.stages.fitted import View
from keysieve.stages.selection import Budget, cut, effective_budget


def select(
    features: Features | OpencvFeatures,
    selector: PathLike | Selector | Sequence[str | Selector] = "learned",
    *,
    budget: Budget = None,
    image: Array | None = None,
    detector: str | Detector | None = None,
    collection: Collection | None = None,
    task: Task = "matching",
    seed: int = 0,
    cache: PathLike | None = None,
    **options: Any,
) -> ImageFeatures:
    """The kept features, best first. Their `indices` are their rows in `features`.

    A selector that learns is fitted on the first call, and later calls find it in memory.

    Args:
        features: What `detect` gave, other `Features`, or OpenCV's (keypoints, descriptors).
        selector: A name, a `Selector`, a list of these to chain, or a saved selector's file.
        budget: The most to keep: a share such as 0.1, or a count such as 500. Unset: what the
            selector's own rule keeps, or a quarter if it only ranks.
        image: The grey, BGR or BGRA image, for features that did not come from `detect`.
        detector: What found such features. OpenCV's SIFT is recognised without it.
        collection: What to learn from: the features of several images, or a folder of photographs.
        task: What the features are for, "matching" or "retrieval". Some defaults depend on it.
        seed: Seeds every random choice.
        cache: A folder that keeps fitted selectors for later programs.
        options: The named selector's options, such as `gamma=10`.
    """
    budget = budget.item() if isinstance(budget, np.generic) else budget
    check_budget(budget)
    if task not in ("matching", "retrieval"):
        raise KeysieveError(f"task={task} must be 'matching' or 'retrieval'.")
    own, saved = adopt(features, image, detector), None
    if options and not (isinstance(selector, str) and not _is_file(selector)):
        raise KeysieveError(
            f"Options such as {next(iter(options))}= go with one selector's name. In a chain, use "
            "keysieve.api.make_plugin(Selector, NAME, OPTIONS)."
        )
    if isinstance(selector, str | os.PathLike) and _is_file(selector):
        saved = saved_sieve(Path(selector).expanduser())
        selectors = saved.sieve.selectors
    else:
        chain = selector if isinstance(selector, list | tuple) else [selector]
        selectors = [_selector(each, options).for_task(task) for each in chain]
    if not len(own):
        return own.take(np.empty(0, np.intp))

    if saved is not None:
        saved.check(own)
    for each in selectors:
        _check(each, own)
    sieve = saved.sieve if saved else fit_sieve(selectors, own, collection, seed, cache)
    given = own.given()
    bench = GivenBench(Scratch(), own.detector, own.max_size, seed, {given.photo: given})
    rows, weights = cut(sieve.ranked(bench, View(given.photo)), effective_budget(budget, selectors))
    return own.take(rows) if weights is None else replace(own.take(rows), weights=weights.copy())


def _is_file(selector: PathLike) -> bool:
    """A plugin's name holds no dot or slash."""
    return not isinstance(selector, str) or not selector.replace("-", "_").isidentifier()


def _selector(given: object, options: dict[str, Any]) -> Selector:
    selector = make_plugin(Selector, given, options) if isinstance(given, str) else given
    if not isinstance(selector, Selector):
        raise KeysieveError(f"{given!r} is neither a selector's name nor an instance of Selector.")
    return selector


def _check(selector: Selector, features: ImageFeatures) -> None:
    needs, label = selector.needs(), f"selector={selector.name}"
    if features.photo is None and (needs.image or needs.redetection or needs.models):
        raise KeysieveError(f"{label} needs the image. Pass image=, or use keysieve.detect.")
    is_known = not isinstance(features.detector, Unknown)
    if needs.redetection and not is_known:
        raise KeysieveError(
            f"{label} detects again in changed images. Name the detector that found these "
            "features, as in detector='orb'."
        )
    check_plugin_fits(selector, features.detector if is_known else None, features)
