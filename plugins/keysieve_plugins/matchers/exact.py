"""Exhaustive descriptor matching."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Features, NeighborIndex
from keysieve_plugins.matchers._ratio import RatioMatcher


@dataclass
class Exact(RatioMatcher):
    """The true nearest neighbours, with the ratio test."""

    name: ClassVar[str] = "exact"

    def two_nearest(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        index = NeighborIndex(target.descriptors, metric=target.metric)
        return index.search(reference.descriptors, 2)
