"""Matching: pair the points of two views, and fit a homography to the pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from keysieve.api import (
    Array,
    Chance,
    Data,
    MatchedPoints,
    MatchingData,
    Pair,
    Picture,
    Record,
    Split,
    Task,
    TaskContext,
    option,
    project,
)

TOLERANCE = 3.0
"""Pixels of the original target within which a match is correct."""

_INLIERS_BY_CHANCE = 10  # RANSAC fits any four matches, and a few more fall in line.


@dataclass
class Matching(Task):
    """Matches each pair of images, and estimates its homography with RANSAC."""

    name: ClassVar[str] = "matching"
    data: ClassVar[type[Data]] = MatchingData
    is_usual: ClassVar[bool] = True
    primary: ClassVar[str] = "homography_auc_10px"
    uses: ClassVar[tuple[str, ...]] = ("matcher", "repeats", "save_matches")
    dataset: ClassVar[str] = "warped"
    allows_partners: ClassVar[bool] = False
    item_noun: ClassVar[str] = "pair"
    stage: ClassVar[str] = "verify"
    estimator: str = option("opencv", "Whose RANSAC to run.", choices=("opencv", "poselib"))
    threshold: float = option(TOLERANCE, "RANSAC's limit for an inlier, in pixels.", minimum=0.01)

    def predict(self, pair: Pair, context: TaskContext) -> Record:
        matches = self.answer(pair, context)
        rng = context.rng(pair.reference, pair.target)
        homography, inliers = ransac(
            matches.reference_xy, matches.target_xy, rng, self.estimator, self.threshold
        )
        return matches._asdict() | {"homography": homography, "inliers": inliers}

    def answer(self, pair: Pair, context: TaskContext) -> MatchedPoints:
        return context.match(pair.reference, pair.target)

    def primary_for(self, data: MatchingData) -> str:
        has_truth = all(pair.homography is not None for pair in data.pairs)
        return self.primary if has_truth else "correct_matches"

    def chance(self, data: MatchingData, split: Split) -> Chance:
        metric, zeros = self.primary_for(data), [0.0] * len(split.items)
        if metric == self.primary:
            return Chance(metric, zeros, zeros)
        return Chance(metric, zeros, zeros, _INLIERS_BY_CHANCE)

    def draw(
        self, pair: Pair, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture:
        ends = prediction["reference_xy"], prediction["target_xy"]
        return context.draw_matches(
            pair.reference, pair.target, *ends, is_correct(prediction, pair)
        )

    def save(
        self,
        pairs: Sequence[Pair],
        predictions: Sequence[Record],
        context: TaskContext,
        folder: Path,
    ) -> None:
        save_matches([pair.id for pair in pairs], predictions, folder)


def save_matches(ids: Sequence[str], predictions: Sequence[Record], folder: Path) -> None:
    """Write the predictions of pairs as `<pair>/<array>` in matches.npz."""
    arrays: dict[str, Any] = {
        f"{pair}/{name}".encode(errors="backslashreplace").decode(): array
        for pair, prediction in zip(ids, predictions, strict=True)
        for name, array in prediction.items()
        if array is not None and name != "indices"  # Those count rows that aren't saved.
    }
    np.savez(folder / "matches.npz", **arrays)


def ransac(
    source: Array,
    target: Array,
    rng: np.random.Generator,
    estimator: str = "opencv",
    threshold: float = TOLERANCE,
) -> tuple[Array | None, Array]:
    """A homography, or None, and the mask of its inliers.

    OpenCV ignores seeds here but depends on the order of matches, so they are put in a canonical
    order and then shuffled by `rng`.
    """
    inliers = np.zeros(len(source), bool)
    if len(source) < 4:
        return None, inliers
    order = rng.permutation(np.lexsort(np.hstack([source, target]).T))
    if estimator == "poselib":
        import poselib

        ends = source[order].astype(np.float64), target[order].astype(np.float64)
        estimate, found = poselib.estimate_homography(*ends, {"max_reproj_error": threshold}, {})
        estimate, mask = estimate if found["num_inliers"] >= 4 else None, np.array(found["inliers"])
    else:
        estimate, mask = cv2.findHomography(source[order], target[order], cv2.RANSAC, threshold)
    if estimate is not None:
        inliers[order] = mask.ravel()
    return estimate if estimate is not None and np.isfinite(estimate).all() else None, inliers


def transfer_errors(source: Array, target: Array, homography: Array) -> Array:
    """How far each projected source position lands from its target position."""
    return np.asarray(np.linalg.norm(project(source, homography) - target, axis=1))


def is_correct(prediction: Record, pair: Pair) -> Array:
    """The mask of the matches that the true homography confirms, or else that RANSAC does."""
    if pair.homography is None:
        return np.asarray(prediction["inliers"])
    errors = transfer_errors(prediction["reference_xy"], prediction["target_xy"], pair.homography)
    return errors <= TOLERANCE
