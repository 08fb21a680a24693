"""Applies a chain to many images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from keysieve.core.arrays import Array
from keysieve.core.features import Features
from keysieve.images.photos import View
from keysieve.stages.selection import Budget, SelectorChain, cut
from keysieve.stages.training import run_models
from keysieve.stages.workspace import Workspace

_MOST_WITH_LONG_LISTS = 1000  # Images. Each point's 50 words take three times what the point does.


class KeptPoints(NamedTuple):
    """The sorted rows kept of one view's photograph (None for all), and their weights."""

    view: View
    rows: Array | None
    weights: Array | None = None


@dataclass(frozen=True, eq=False)
class Thinning:
    """What was kept of each view, of how many points, and the seconds that selecting took."""

    kept: list[KeptPoints]
    counts: list[int]
    offered: list[int]
    seconds: float = 0.0


def kept_key(workspace: Workspace, kept: Sequence[KeptPoints]) -> str:
    """A digest of the kept features: whoever keeps the same ones shares cached results."""
    content = xxhash.xxh3_128()
    for view, rows, weights in kept:
        content.update(workspace.features_key(view.photo).encode() + repr(view.box).encode())
        for array in (rows, weights):
            content.update(b"none" if array is None else b"%d:" % len(array) + array.tobytes())
    return content.hexdigest()


def kept_features(workspace: Workspace, kept: KeptPoints) -> Features:
    """The kept features of one view, in its photograph's original pixels."""
    photo, rows = kept.view.photo, kept.rows
    features = workspace.original_features(photo)
    if workspace.is_bare:
        rows = np.arange(len(features)) if rows is None else rows
        return replace(features.take(rows), descriptors=workspace.described(photo, rows))
    return features if rows is None else features.take(rows)


def untouched(workspace: Workspace, views: Sequence[View]) -> Thinning:
    """Every point in view."""
    kept = [KeptPoints(view, workspace.rows_in(view)) for view in views]
    counts = [
        len(workspace.detected(v.photo)["xy"] if rows is None else rows) for v, rows, _ in kept
    ]
    return Thinning(kept, counts, counts)


def _thin_view(
    chain: SelectorChain, workspace: Workspace, item: tuple[Budget, View]
) -> tuple[Array | None, Array | None, int, int, float]:
    """The rows and weights that are kept, their count, the count offered, and the seconds."""
    budget, view = item
    ranked = chain.ranked(workspace, view)
    rows, weights = cut(ranked, budget)
    if workspace.is_bare:
        workspace.described(view.photo, rows)  # Now, while this thread has the image.
    order = np.argsort(rows)  # Scores then depend on the set alone.
    is_whole = len(rows) == ranked["offered"] and view.box is None
    kept = None if is_whole else rows[order], None if weights is None else weights[order]
    return *kept, len(rows), ranked["offered"], ranked.seconds + ranked["needs_seconds"]


def thin(
    chain: SelectorChain, workspace: Workspace, views: Sequence[View], budgets: Sequence[Budget]
) -> Thinning:
    """Select in each view, within its budget. The time includes the words that selectors need."""
    if len(views) > _MOST_WITH_LONG_LISTS:
        workspace = replace(workspace, keeps_long_lists=False)
    for stage in chain.stages:
        run_models(stage, workspace, views)
    label = "Selecting: " + ", ".join(selector.name for selector in chain.selectors)
    items = list(zip(budgets, views, strict=True))
    results = workspace.runner.distribute(label, partial(_thin_view, chain, workspace), items)
    rows, weights, counts, offered, seconds = map(list, zip(*results, strict=True))
    kept = list(map(KeptPoints, views, rows, weights))
    return Thinning(kept, counts, offered, sum(seconds))
