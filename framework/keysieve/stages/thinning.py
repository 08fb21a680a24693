"""Applies a sieve to many images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from keysieve.arrays import Array
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.stages.fitted import View
from keysieve.stages.selection import Budget, Sieve, cut
from keysieve.stages.training import prepare


class Kept(NamedTuple):
    """The sorted rows kept of one view's photograph (None for all), and their weights."""

    view: View
    rows: Array | None
    weights: Array | None = None


@dataclass(frozen=True, eq=False)
class Thinning:
    """What was kept of each view, of how many points, and the seconds that selecting took."""

    kept: list[Kept]
    counts: list[int]
    offered: list[int]
    seconds: float = 0.0


def kept_key(bench: Bench, kept: Sequence[Kept]) -> str:
    """A digest of the kept features: whoever keeps the same ones shares cached results."""
    content = xxhash.xxh3_128()
    for view, rows, weights in kept:
        content.update(bench.features_key(view.photo).encode() + repr(view.box).encode())
        for array in (rows, weights):
            content.update(b"none" if array is None else b"%d:" % len(array) + array.tobytes())
    return content.hexdigest()


def untouched(bench: Bench, views: Sequence[View]) -> Thinning:
    """Every point in view."""
    kept = [Kept(view, view.rows(bench)) for view in views]
    counts = [len(bench.detected(v.photo)["xy"] if rows is None else rows) for v, rows, _ in kept]
    return Thinning(kept, counts, counts)


def thin_one(
    sieve: Sieve, bench: Bench, budget: Budget, view: View
) -> tuple[Kept, int, int, float]:
    """What is kept of one view, how many points that is, of how many, and in what time."""
    ranked = sieve.ranked(bench, view)
    offered = ranked["offered"]
    rows, weights = cut(ranked, budget)
    order = np.argsort(rows)  # Scores then depend on the set alone.
    rows, weights = rows[order], None if weights is None else weights[order]
    is_whole = len(rows) == offered and view.box is None
    return Kept(view, None if is_whole else rows, weights), len(rows), offered, ranked.seconds


def _thin_item(
    sieve: Sieve, bench: Bench, item: tuple[Budget, View]
) -> tuple[Array | None, Array | None, int, int, float]:
    kept, *figures = thin_one(sieve, bench, *item)
    return kept.rows, kept.weights, *figures  # type: ignore[return-value]


def thin(
    sieve: Sieve, bench: Bench, runner: Runner, views: Sequence[View], budgets: Sequence[Budget]
) -> Thinning:
    """Select in each view, within its budget. The time includes the words that selectors need."""
    needs: dict[str, float] = {}
    for stage in sieve.stages:
        needs |= prepare(stage, bench, runner, views)
    label = "Selecting: " + ", ".join(selector.name for selector in sieve.selectors)
    items = list(zip(budgets, views, strict=True))
    results = runner.distribute(label, partial(_thin_item, sieve, bench), items)
    rows, weights, counts, offered, seconds = map(list, zip(*results, strict=True))
    kept = list(map(Kept, views, rows, weights))
    return Thinning(kept, counts, offered, sum(seconds) + sum(needs.values()))
