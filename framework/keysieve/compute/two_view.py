"""Verifies the matches of two views of a 3D scene, and links verified matches into tracks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.cameras import pixel_scale
from keysieve.core.geometry import Size

_FEWEST_INLIERS = 15
_TOLERANCE = 1.5


class TwoViews(NamedTuple):
    """A (3, 3) `fundamental` matrix, and the places of the `inliers` among the matches."""

    fundamental: Array
    inliers: Array


def verify(
    first_xy: Array, second_xy: Array, size: Size, rng: np.random.Generator
) -> TwoViews | None:
    """Fit a fundamental matrix to the (M, 2) ends of matches, in images of about `size`.

    Inliers lie within 1.5 pixels, at 1,024 an image. Gives None if fewer than 15 different
    positions agree, or no more than could by chance.
    """
    ends = np.hstack([first_xy, second_xy]).astype(np.float64)
    usable = np.flatnonzero(np.isfinite(ends).all(axis=1))
    if len(ends := ends[usable]) < _FEWEST_INLIERS:
        return None
    settings = cv2.UsacParams()
    settings.threshold, settings.confidence = _TOLERANCE * pixel_scale(size), 0.999
    settings.maxIterations, settings.randomGeneratorState = 2000, int(rng.integers(2**31))
    try:
        fundamental, mask = cv2.findFundamentalMat(ends[:, :2].copy(), ends[:, 2:].copy(), settings)
    except cv2.error:  # It fails an assertion where every sample is degenerate.
        return None
    if fundamental is None or mask is None:
        return None
    inliers = np.flatnonzero(mask)
    spots = (len(np.unique(ends[inliers, x] + 1j * ends[inliers, x + 1])) for x in (0, 2))
    # Of M matches between unrelated photographs, RANSAC brings up to about this many in line.
    by_chance = 9 + 0.85 * np.sqrt(len(ends))
    is_real = min(spots) >= max(_FEWEST_INLIERS, by_chance)
    return TwoViews(fundamental, usable[inliers]) if is_real else None


class Tracks(NamedTuple):
    """Keypoints that show one point of a scene, sorted by track.

    Attributes:
        tracks: (N,) each keypoint's track, counted from 0.
        images: (N,) its image.
        rows: (N,) its row in that image.
    """

    tracks: Array
    images: Array
    rows: Array


def link_tracks(matches: Mapping[tuple[int, int], Array], counts: Sequence[int]) -> Tracks:
    """Link the (M, 2) matches of pairs of images, which have `counts` keypoints.

    A track that hits one image twice holds a wrong match, and is dropped.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([0, *counts])
    links = [np.empty((0, 2), np.intp), *(rows + starts[[*pair]] for pair, rows in matches.items())]
    points, ends = np.unique(np.concatenate(links), return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (len(points), len(points)))
    labels = connected_components(graph, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    labels, points = labels[order], points[order]
    images = np.searchsorted(starts, points, side="right") - 1
    is_sound = ~np.isin(labels, labels[1:][(np.diff(labels) == 0) & (np.diff(images) == 0)])
    tracks = np.unique(labels[is_sound], return_inverse=True)[1]
    return Tracks(tracks, images[is_sound], (points - starts[images])[is_sound])
