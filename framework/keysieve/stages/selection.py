"""Runs a chain of fitted selectors on one image, and applies the budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from keysieve.contracts.plugin import blaming
from keysieve.contracts.selectors import Selection, Selector, checked_selection
from keysieve.core.arrays import Array, Record
from keysieve.core.digests import joined
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.images.photos import View
from keysieve.stages.fitted import Fitted, ImageContext
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

Budget: TypeAlias = int | float | None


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


def selects_bare(selectors: Sequence[Selector]) -> bool:
    """Whether these selectors can choose among keypoints that have no descriptors yet."""
    return not any(s.needs().descriptors or s.needs().words for s in selectors)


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
class SelectorChain:
    """Fitted selectors, each of which sees the survivors of the one before, in that one's order.

    Attributes:
        budget: If the ranking is for one budget only, so that the last selector may stop there.
    """

    stages: Sequence[Fitted[Selector]]
    draw: int = 0
    budget: Budget = None

    @cached_property
    def key(self) -> str:
        return joined(f"{self.draw} {self.budget}", *(stage.key for stage in self.stages))

    @property
    def selectors(self) -> list[Selector]:
        return [stage.plugin for stage in self.stages]

    def ranked(self, workspace: Workspace, view: View) -> CacheEntry:
        """The surviving "rows", best first, of the "offered" number, before any budget.

        Also their "weights", and the "components" of "component_rows", or None for these;
        "is_ranked", which is false if neither a selector nor a response put them in order; and
        the "needs_seconds" of the words and model outputs that the selectors used.
        """
        key = joined(workspace.features_key(view.photo), self.key, f"{workspace.seed} {view.box}")
        if (entry := workspace.cache.find("selection", key)) is None:
            # Fetched first, so that the time of the selection is its own.
            has_points = len(workspace.detected(view.photo)["xy"]) > 0
            needs: dict[str, float] = {}
            for stage in self.stages:
                needs |= stage.prepare(workspace, view)
            more = {"needs_seconds": sum(needs.values())}
            kind = workspace.kind(repr(self.selectors)) if has_points else ""
            entry = workspace.cache.get(
                "selection", key, lambda: {**self._select(workspace, view), **more}, kind
            )
        return entry

    def _select(self, workspace: Workspace, view: View) -> Record:
        narrowed = workspace.rows_in(view)
        rows = np.arange(len(workspace.features(view.photo))) if narrowed is None else narrowed
        record: dict[str, Any] = {"offered": len(rows), "components": None, "component_rows": None}
        weights, is_ranked = None, False
        for position, stage in enumerate(self.stages):
            if not len(rows):
                break
            stream = f"{position} {self.draw}"
            is_cut = self.budget is not None and position == len(self.stages) - 1
            limit = allowance(self.budget, record["offered"]) if is_cut else None
            context = ImageContext(
                workspace, stage, view, stage.state, narrowed, weights, stream=stream, limit=limit
            )
            features = context.features()
            with blaming(stage.plugin, view.photo.id):
                returned = workspace.ready(stage.plugin).select(features, context)
                chosen = checked_selection(returned, len(rows))
                if (chosen.weights is not None) != stage.plugin.gives_weights():
                    raise KeysieveError(
                        "it must return weights exactly when gives_weights() says so"
                    )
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
