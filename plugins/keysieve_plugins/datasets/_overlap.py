"""Chooses pairs of images that overlap, from a model alone and never from the features."""

from collections.abc import Sequence

import numpy as np

from keysieve.api import Array, PosedImage
from keysieve_plugins.tasks._geometry import nearest_cameras, unordered

_RANKS = [0, 1, 3]  # Of an image's partners, so that not all pairs are the easiest.
_FEWEST_SHARED = 15
_WIDEST_DEGREES = 45


def overlapping_pairs(
    images: Sequence[PosedImage], points: Sequence[Array] = ()
) -> list[tuple[str, str]]:
    """By the ids of the 3D `points` that each image sees, or else by where the cameras stand."""
    partners = _by_points(points) if any(map(len, points)) else _by_cameras(images)
    chosen = unordered([row[rank] for rank in _RANKS if rank < len(row)] for row in partners)
    return [(images[first].photo.id, images[second].photo.id) for first, second in chosen]


def _by_points(points: Sequence[Array]) -> list[Array]:
    from scipy.sparse import csr_array

    columns = np.unique(np.concatenate(points), return_inverse=True)[1]
    rows = np.repeat(np.arange(len(points)), [*map(len, points)])
    sees = csr_array((np.ones(len(rows)), (rows, columns)), (len(points), columns.max() + 1))
    shared, partners = sees @ sees.T, []
    for number in range(len(points)):
        counts = shared[[number]].toarray()[0]
        order = np.argsort(-counts, kind="stable")
        partners.append(order[(counts[order] >= _FEWEST_SHARED) & (order != number)])
    return partners


def _by_cameras(images: Sequence[PosedImage]) -> list[Array]:
    poses = [image.pose for image in images]
    axes, least = (
        np.array([pose.rotation[2] for pose in poses]),
        np.cos(np.radians(_WIDEST_DEGREES)),
    )
    nearest = nearest_cameras(poses, max(_RANKS) + 1, _WIDEST_DEGREES)
    return [row[axes[row] @ axis >= least] for row, axis in zip(nearest, axes, strict=True)]
