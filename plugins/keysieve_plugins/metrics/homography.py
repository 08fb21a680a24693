"""How well the estimated homography agrees with the true one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, MetricContext, Pair, Record, Size, option, project
from keysieve_plugins.metrics._base import PairMetric
from keysieve_plugins.tasks.matching import transfer_errors


@dataclass
class HomographyAuc(PairMetric):
    """The area under recall against mean corner error, up to 3, 5 and 10 px."""

    name: ClassVar[str] = "homography_auc"
    pixels: int = option(10, "The limit of the main score, which is added to those.", minimum=1)

    def _limits(self) -> dict[str, int]:
        return {f"homography_auc_{pixels}px": pixels for pixels in (self.pixels, 3, 5, 10)}

    def labels(self) -> Mapping[str, str]:
        return {name: f"homography AUC at {pixels} px" for name, pixels in self._limits().items()}

    def score(
        self, prediction: Record, pair: Pair, context: MetricContext
    ) -> Mapping[str, float] | None:
        if pair.homography is None:
            return None
        size = context.stored(pair.reference).image_size
        error = corner_error(prediction["homography"], pair.homography, size)
        # The mean of this over pairs is the area under their recall curve, over its width.
        return {name: max(0.0, 1 - error / pixels) for name, pixels in self._limits().items()}


def corner_error(estimate: Array | None, truth: Array, size: Size) -> float:
    """Mean distance between where two homographies put the corner pixels of the reference."""
    if estimate is None:
        return np.inf
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.subtract(size, 1)
    return float(transfer_errors(corners, project(corners, truth), estimate).mean())
