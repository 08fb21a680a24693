"""Mean matching accuracy (Dusmanu et al., 2019), which doesn't depend on the run's matcher."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Features, MetricContext, NeighborIndex, Pair, Record, option
from keysieve_plugins.metrics._base import PairMetric, share
from keysieve_plugins.tasks.matching import transfer_errors


@dataclass
class Mma(PairMetric):
    """The share of mutual nearest neighbours that are right to within 1, 3, 5 and 10 px."""

    name: ClassVar[str] = "mma"
    uses_prediction: ClassVar[bool] = False
    pixels: int = option(3, "The limit of the main score, which is added to those.", minimum=1)

    def _limits(self) -> dict[str, int]:
        return {f"mma_{pixels}px": pixels for pixels in (self.pixels, 1, 3, 5, 10)}

    def labels(self) -> Mapping[str, str]:
        return {name: f"MMA at {pixels} px" for name, pixels in self._limits().items()}

    def score(
        self, prediction: Record, pair: Pair, context: MetricContext
    ) -> Mapping[str, float] | None:
        if pair.homography is None:
            return None
        reference, target = context.stored(pair.reference), context.query(pair.target)
        ours, theirs = mutual_neighbours(reference, target).T
        errors = transfer_errors(reference.xy[ours], target.xy[theirs], pair.homography)
        limits = self._limits().items()
        return {name: share((errors <= pixels).sum(), len(errors)) for name, pixels in limits}


def mutual_neighbours(reference: Features, target: Features) -> Array:
    """(M, 2) rows of the points that are each other's nearest descriptor."""
    if not len(reference) or not len(target):
        return np.empty((0, 2), np.intp)
    ours, theirs, metric = reference.descriptors, target.descriptors, reference.metric
    forward = NeighborIndex(theirs, metric=metric).search(ours, 1)[0][:, 0]
    chosen = np.unique(forward)
    back = NeighborIndex(ours, metric=metric).search(theirs[chosen], 1)[0][:, 0]
    return np.asarray(np.column_stack([back, chosen])[forward[back] == chosen])
