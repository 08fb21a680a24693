"""Lowe's ratio test, which both matchers apply."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keysieve.api import Array, Features, Matcher, Matches, option, transformed

_SCENE_TASKS = ("pose", "localization", "reconstruction")


@dataclass
class RatioMatcher(Matcher):
    """Keeps a nearest neighbour that is clearly nearer than the second.

    A match's confidence is one less the ratio of the two distances.
    """

    ratio: float | None = option(
        None,
        "Largest ratio of the nearest distance to the second. Unset: 0.9 for scenes, else 0.8.",
        minimum=0,
        maximum=1,
    )
    mutual: bool | None = option(
        None, "Keep only points that are each other's nearest. Unset: for scenes."
    )
    root: bool | None = option(None, "Compare 8-bit descriptors as RootSIFT. Unset: for scenes.")

    def for_task(self, task: str) -> Self:
        is_scene = task in _SCENE_TASKS
        return replace(
            self,
            ratio=(0.9 if is_scene else 0.8) if self.ratio is None else self.ratio,
            mutual=is_scene if self.mutual is None else self.mutual,
            root=is_scene if self.root is None else self.root,
        )

    @abstractmethod
    def two_nearest(
        self, reference: Features, target: Features, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """(N, 2) target rows, -1 where none was found, and squared distances or bit counts."""

    def match(self, reference: Features, target: Features, rng: np.random.Generator) -> Matches:
        if not len(reference) or len(target) < 2:
            return Matches(np.empty((0, 2), np.intp), np.empty(0))
        if self.root:
            reference, target = as_roots(reference), as_roots(target)
        rows, distances = self.two_nearest(reference, target, rng)
        power = 1 if reference.metric == "hamming" else 2
        limit = (0.8 if self.ratio is None else self.ratio) ** power
        nearest, second = distances.astype(np.float64).T
        passed = np.flatnonzero((nearest < limit * second) & (rows >= 0).all(axis=1))
        if self.mutual and len(passed) and len(reference) > 1:
            back = self.two_nearest(target.take(rows[passed, 0]), reference, rng)[0]
            passed = passed[back[:, 0] == passed]
        ratios = (nearest[passed] / second[passed]) ** (1 / power)
        return Matches(np.column_stack([passed, rows[passed, 0]]), 1 - ratios)


def as_roots(features: Features) -> Features:
    """Features with RootSIFT in place of 8-bit histograms. Floats are taken to be ready."""
    if features.descriptors.dtype != np.uint8:
        return features
    return replace(features, descriptors=transformed(features.descriptors, features.metric, "root"))
