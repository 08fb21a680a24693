"""Runs a chain of fitted selectors on one image, and applies the budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from keysieve.arrays import Array, Record
from keysieve.cache import Entry
from keysieve.contracts.selectors import Selection, Selector
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.keys import joined
from keysieve.stages.bench import Bench
from keysieve.stages.fitted import Fitted, ImageContext, View

Budget: TypeAlias = int | float | None

RANKING_BUDGET = 0.25


def effective_budget(budget: Budget, selectors: Sequence[Selector]) -> Budget:
    """The budget given, else a quarter if a selector only ranks, else none."""
    if budget is None and any(selector.ranks_only for selector in selectors):
        return RANKING_BUDGET
    return budget


def allowance(budget: Budget, detected: int) -> int:
    """The most points that `budget` allows: a count, or a share of `detected` rounded up."""
    if budget is None:
        return detected
    if isinstance(budget, int):
        return min(budget, detected)
    numerator, denominator = _decimal(budget)
    return -(-detected * numerator // denominator)


@cache
def _decimal(share: float) -> tuple[int, int]:
    """The share as it was typed: in binary, 0.1 of 30 would round up to 4."""
    return Fraction(str(share)).as_integer_ratio()


def checked_selection(returned: Any, count: int) -> Selection:
    """What a selector returned for `count` keypoints, or an error that says what is wrong."""
    selection = returned if isinstance(returned, Selection) else Selection(returned)
    indices = np.asarray(selection.indices)
    if indices.ndim != 1 or (len(indices) and indices.dtype.kind not in "iu"):
        raise KeysieveError(
            f"it must return a 1-D array of integer indices, not {indices.dtype} of shape "
            f"{indices.shape}; np.flatnonzero turns a mask into indices"
        )
    if len(indices) and not 0 <= indices.min() <= indices.max() < count:
        raise KeysieveError(
            f"it returned indices from {indices.min()} to {indices.max()} for {count} keypoints"
        )
    indices = indices.astype(np.int32)
    if np.bincount(indices).max(initial=0) > 1:
        raise KeysieveError("it returned an index more than once")
    weights, components = selection.weights, selection.components
    if weights is not None:
        weights = np.asarray(weights, np.float32)
        if weights.shape != indices.shape or not np.isfinite(weights).all():
            raise KeysieveError("it must return one finite weight for each index")
    if components is not None and np.shape(components) != (count,):
        raise KeysieveError("it must return one component label for each keypoint")
    return Selection(indices, weights, components)


def only_filters(indices: Array, features: Features) -> bool:
    """Whether kept rows have no order of their own: they come as offered, or by response."""
    if features.response is not None and (np.diff(features.response[indices]) <= 0).all():
        return True
    return bool((np.diff(indices) > 0).all())


def in_given_order(chosen: Selection, unranked: Features | None) -> Selection:
    """A filter's selection in the order that it was offered in, or by response if `unranked`."""
    order = np.argsort(chosen.indices)
    if unranked is not None and unranked.response is not None:
        order = order[np.argsort(-unranked.response[chosen.indices[order]], kind="stable")]
    weights = None if chosen.weights is None else chosen.weights[order]
    return Selection(chosen.indices[order], weights, chosen.components)


@dataclass(frozen=True, eq=False)
class Sieve:
    """Fitted selectors, each of which sees the survivors of the one before, in that one's order."""

    stages: Sequence[Fitted[Selector]]
    draw: int = 0

    @cached_property
    def key(self) -> str:
        return joined(str(self.draw), *(stage.key for stage in self.stages))

    @property
    def selectors(self) -> list[Selector]:
        return [stage.plugin for stage in self.stages]

    def ranked(self, bench: Bench, view: View) -> Entry:
        """The surviving "rows", best first, of the "offered" number, before any budget.

        Also their "weights", and the "components" of "component_rows", or None for these; and
        "is_ranked", which is false if neither a selector nor a response put them in order.
        """
        key = joined(bench.features_key(view.photo), self.key, f"{bench.seed} {view.box}")
        if (entry := bench.cache.find("selection", key)) is None:
            # Fetched first, so that the time of the selection is its own.
            has_points = len(bench.detected(view.photo)["xy"]) > 0
            for stage in self.stages:
                stage.prepare(bench, view)
            kind = bench.kind(repr(self.selectors)) if has_points else ""
            entry = bench.cache.get("selection", key, lambda: self._select(bench, view), kind)
        return entry

    def _select(self, bench: Bench, view: View) -> Record:
        narrowed = view.rows(bench)
        rows = np.arange(len(bench.features(view.photo))) if narrowed is None else narrowed
        record: dict[str, Any] = {"offered": len(rows), "components": None, "component_rows": None}
        weights, is_ranked = None, False
        for position, stage in enumerate(self.stages):
            if not len(rows):
                break
            stream = f"{position} {self.draw}"
            context = ImageContext(
                bench, stage, view, stage.state, narrowed, weights, stream=stream
            )
            features = context.features()
            try:
                chosen = checked_selection(stage.plugin.select(features, context), len(rows))
                if (chosen.weights is not None) != stage.plugin.gives_weights():
                    raise KeysieveError(
                        "it must return weights exactly when gives_weights() says so"
                    )
            except KeysieveError as error:
                message = f"selector={stage.plugin.name} on {view.photo.id}: {error}"
                raise KeysieveError(message) from error
            if stage.plugin.ranks_only or not only_filters(chosen.indices, features):
                is_ranked = True
            else:
                chosen = in_given_order(chosen, None if is_ranked else features)
                is_ranked = is_ranked or features.response is not None
            if chosen.components is not None:
                record["components"] = np.asarray(chosen.components, np.int32)
                record["component_rows"] = rows.astype(np.int32)
            if chosen.weights is not None:
                weights = chosen.weights
            elif weights is not None:
                weights = weights[chosen.indices]
            narrowed = rows = rows[chosen.indices]
        return {**record, "rows": rows.astype(np.int32), "weights": weights, "is_ranked": is_ranked}


def cut(ranked: Record, budget: Budget) -> tuple[Array, Array | None]:
    """The rows that the budget allows, best first, and their weights."""
    rows, weights = ranked["rows"], ranked["weights"]
    count = min(allowance(budget, ranked["offered"]), len(rows))
    # Detectors list points by position or scale, so the first rows would be a biased sample.
    kept = slice(count) if ranked["is_ranked"] else np.arange(count) * len(rows) // max(count, 1)
    return rows[kept], None if weights is None else weights[kept]
