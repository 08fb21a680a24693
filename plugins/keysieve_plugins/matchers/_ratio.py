"""Lowe's ratio test, which both matchers apply."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from keysieve.api import Array, Features, Matcher, Matches, option


@dataclass
class RatioMatcher(Matcher):
    """Keeps a nearest neighbour that is clearly nearer than the second.

    A match's confidence is one less the ratio of the two distances.
    """

    ratio: float = option(
        0.8, "Largest ratio of the nearest distance to the second.", minimum=0, maximum=1
    )

    @abstractmethod
    def two_nearest(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """(N, 2) target rows, -1 where none was found, and squared distances or bit counts."""

    def match(self, reference: Features, target: Features, rng: np.random.Generator) -> Matches:
        if not len(reference) or len(target) < 2:
            return Matches(np.empty((0, 2), np.intp), np.empty(0))
        rows, distances = self.two_nearest(reference, target, rng)
        power = 1 if reference.metric == "hamming" else 2
        nearest, second = distances.astype(np.float64).T
        passed = np.flatnonzero((nearest < self.ratio**power * second) & (rows >= 0).all(axis=1))
        ratios = (nearest[passed] / second[passed]) ** (1 / power)
        return Matches(np.column_stack([passed, rows[passed, 0]]), 1 - ratios)
