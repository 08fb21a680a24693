"""Multi-view geometry with known cameras. Rays are (N, 2) points of the plane z = 1."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from keysieve.api import PARTNERS, Array, Pose, PosedImage, TaskContext, link_tracks

IDEAL_CAMERA = {"model": "SIMPLE_PINHOLE", "width": 0, "height": 0, "params": [1.0, 0.0, 0.0]}
"""What PoseLib takes rays through."""

EPIPOLAR_TOLERANCE = 2.0
REPROJECTION_TOLERANCE = 3.0
FAILED = 180.0
"""The error, in degrees, of a pose that was not found."""

_LEAST_PARALLAX = np.radians(1.0)


def rotation_angle(first: Array, second: Array) -> float:
    """Degrees of the turn between two rotation matrices."""
    chord = float(np.linalg.norm(first - second)) / np.sqrt(8)  # Exact near 0, as arccos is not.
    return float(np.degrees(2 * np.arcsin(min(chord, 1))))


def relative_error(estimate: Pose | None, truth: Pose) -> float:
    """The larger of the rotation's error and the angle between the translations, in degrees."""
    if estimate is None:
        return FAILED
    ours, theirs = estimate.translation, truth.translation
    direction = np.degrees(np.arctan2(np.linalg.norm(np.cross(ours, theirs)), ours @ theirs))
    if np.linalg.norm(theirs) < 1e-9:  # The cameras are on one spot, so there is no direction.
        direction = 0
    elif not ours.any():
        direction = FAILED
    return max(rotation_angle(estimate.rotation, truth.rotation), float(direction))


def epipolar_errors(first_xy: Array, second_xy: Array, a: PosedImage, b: PosedImage) -> Array:
    """Each match's Sampson distance from the true epipolar geometry, in pixels."""
    rotation, translation = b.pose.seen_from(a.pose)
    essential = np.cross(translation, rotation.T).T
    first, second = homogeneous(a.camera.rays(first_xy)), homogeneous(b.camera.rays(second_xy))
    lines, back = first @ essential.T, second @ essential
    slope = np.linalg.norm(np.hstack([lines[:, :2], back[:, :2]]), axis=1)
    errors = np.abs(np.sum(second * lines, axis=1)) / np.maximum(slope, 1e-300)
    return np.asarray(errors / np.mean([a.camera.pixel, b.camera.pixel]))


def homogeneous(rays: Array) -> Array:
    """(N, 3) rays with their z."""
    return np.column_stack([rays, np.ones(len(rays))])


def nearest_cameras(poses: Sequence[Pose], count: int, widest: float) -> list[Array]:
    """For each camera the nearest others. Those that look over `widest` degrees away come last."""
    centres = np.array([pose.centre for pose in poses])
    axes = np.array([pose.rotation[2] for pose in poses])
    nearest = []
    for number, (centre, axis) in enumerate(zip(centres, axes, strict=True)):
        looks_away = axes @ axis < np.cos(np.radians(widest))
        order = np.lexsort((np.linalg.norm(centres - centre, axis=1), looks_away))
        nearest.append(order[order != number][:count])
    return nearest


def unordered(partners: Iterable[Iterable[int]]) -> list[tuple[int, int]]:
    """Each pair once, from each image's partners."""
    return sorted({(min(a, int(b)), max(a, int(b))) for a, row in enumerate(partners) for b in row})


def map_pairs(images: Sequence[PosedImage]) -> list[tuple[int, int]]:
    """The pairs worth matching among images whose poses are known."""
    if len(images) <= PARTNERS + 1:
        return [*combinations(range(len(images)), 2)]
    return unordered(nearest_cameras([image.pose for image in images], PARTNERS, 60))


def build_map(
    images: Sequence[PosedImage], pairs: Sequence[tuple[int, int]], context: TaskContext
) -> dict[str, Array]:
    """Match posed images and triangulate their kept points.

    Gives (P, 3) "points", and for each sighting its place in those ("ids"), in the "images", and in
    that image's kept "rows". Sightings are sorted by image and row.
    """

    def agreeing(pair: tuple[int, int]) -> Array:
        first, second = images[pair[0]], images[pair[1]]
        matches = context.match(first.photo, second.photo)
        errors = epipolar_errors(matches.reference_xy, matches.target_xy, first, second)
        return np.asarray(matches.indices[errors <= EPIPOLAR_TOLERANCE])

    rays = [*context.map(lambda image: image.camera.rays(context.stored(image.photo).xy), images)]
    matches = dict(zip(pairs, context.map(agreeing, pairs), strict=True))
    tracks, seen_in, rows = link_tracks(matches, [*map(len, rays)])
    starts = np.cumsum([0, *map(len, rays)])
    points, fits = triangulate(
        images, tracks, seen_in, np.concatenate(rays)[starts[seen_in] + rows]
    )
    order = np.flatnonzero(fits)[np.lexsort((rows[fits], seen_in[fits]))]
    used, ids = np.unique(tracks[order], return_inverse=True)
    return {"points": points[used], "ids": ids, "images": seen_in[order], "rows": rows[order]}


def triangulate(
    images: Sequence[PosedImage], tracks: Array, seen_in: Array, rays: Array
) -> tuple[Array, Array]:
    """Each track's point, and the mask of the sightings that fit a point with enough parallax."""
    rotations = np.array([image.pose.rotation for image in images])[seen_in]
    centres = np.array([image.pose.centre for image in images])[seen_in]
    pixels = np.array([image.camera.pixel for image in images])[seen_in]
    directions = np.einsum("nji,nj->ni", rotations, homogeneous(rays))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    across = np.eye(3) - directions[:, :, None] * directions[:, None]

    def summed(values: Array) -> Array:
        starts = np.flatnonzero(np.diff(tracks, prepend=-1))
        return np.add.reduceat(values, starts) if len(values) else values

    # The point nearest to all rays, weighted until its distances are errors in the images.
    weights = np.ones(len(rays))
    for _ in range(4):
        weighted = across * (weights / summed(weights)[tracks])[:, None, None]
        sides = summed(weighted) + 1e-12 * np.eye(3), summed(weighted @ centres[..., None])
        points = np.linalg.solve(*sides)[..., 0]
        seen = np.einsum("nij,nj->ni", rotations, points[tracks] - centres)
        depths = np.maximum(np.abs(seen[:, 2]), 1e-9)
        errors = np.linalg.norm(seen[:, :2] / depths[:, None] - rays, axis=1) / pixels
        weights = 1 / ((depths * pixels) ** 2 * (1 + errors**2))
    fits = (errors <= REPROJECTION_TOLERANCE) & (seen[:, 2] > 0)
    counts = summed(fits.astype(int))
    # Two rays at an angle a have a mean of length cos(a / 2).
    length = np.linalg.norm(summed(directions * fits[:, None]), axis=1) / np.maximum(counts, 1)
    return points, fits & ((counts > 1) & (length <= np.cos(_LEAST_PARALLAX / 2)))[tracks]
