"""Matches and verifies the images of an export, so that a mapper can start at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keysieve.apply.folders import ThinnedFolder
from keysieve.compute.shortlist import shortlist_pairs
from keysieve.compute.two_view import verify
from keysieve.contracts.matchers import Matcher
from keysieve.core.arrays import Array
from keysieve.core.digests import random_stream
from keysieve.core.geometry import Size
from keysieve.images.photos import View
from keysieve.stages.matching import matched
from keysieve.stages.thinning import KeptPoints, kept_features


class VerifiedPair(NamedTuple):
    """The verified matches of two images, which are given by their places in the export.

    Attributes:
        indices: (M, 2) rows of the exported keypoints.
        fundamental: The matrix that they agree with, in the frame that they were verified in.
    """

    first: int
    second: int
    indices: Array
    confidences: Array
    fundamental: Array


def verified_pairs(
    thinned: ThinnedFolder, matcher: Matcher, frames: Sequence[tuple[Array, Size]]
) -> Iterator[VerifiedPair]:
    """The pairs that overlap. `frames` has each image's exported positions, and its size."""
    workspace, photos = thinned.workspace, thinned.photos
    kept = [KeptPoints(View(photo), thinned.best_first(photo)[0]) for photo in photos]

    def verified(pair: tuple[int, int]) -> VerifiedPair | None:
        first, second = pair
        found = matched(workspace, matcher, kept[first], kept[second], 0)
        rows, confidences = found["indices"], found["confidences"]
        rng = random_stream(workspace.seed, photos[first].key, photos[second].key, "verify")
        ends = frames[first][0][rows[:, 0]], frames[second][0][rows[:, 1]]
        if (views := verify(*ends, frames[second][1], rng)) is None:
            return None
        confidences = np.ones(len(rows)) if confidences is None else confidences
        return VerifiedPair(
            *pair, rows[views.inliers], confidences[views.inliers], views.fundamental
        )

    descriptors = (kept_features(workspace, each).descriptors for each in kept)
    pairs = shortlist_pairs(descriptors, len(kept), workspace.features(photos[0]).metric)
    return filter(None, workspace.runner.map("Matching", verified, pairs))
