"""Draws a model from above, with its cameras on the true ones."""

from collections.abc import Sequence

import cv2
import numpy as np

from keysieve.api import Array, Pose

LEGEND = (
    "From above: true cameras are rings, orange if not registered and bold for this image; the "
    "model's cameras are blue, and its points grey."
)

_SIZE, _MARGIN = np.array([800, 600]), 30
_BLUE, _ORANGE, _GREY, _BLACK = (0, 114, 178), (230, 120, 0), (150, 150, 150), (0, 0, 0)


def draw_model(
    truth: Sequence[Pose], found: Sequence[Pose | None], points: Array, own: int
) -> Array:
    """An RGB picture. `found` has None for an image that is not registered."""
    both = [(ours, theirs) for ours, theirs in zip(found, truth, strict=True) if ours is not None]
    centres, true_centres = np.empty((0, 3)), np.array([pose.centre for pose in truth])
    if both:
        aligned = _aligned(np.array([*points, *(ours.centre for ours, _ in both)]), both)
        points, centres = aligned[: len(points)], aligned[len(points) :]
    # The cameras' own "down" is the best guess at the scene's.
    down = np.mean([pose.rotation[1] for pose in truth], axis=0)
    right = np.cross(down, truth[own].rotation[2])
    axes = np.array([right, np.cross(down, right)])
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-12)
    bulk = np.quantile(points @ axes.T, [0.03, 0.97], axis=0) if len(points) else np.empty((0, 2))
    shown = np.vstack([true_centres @ axes.T, bulk])
    middle = (shown.min(axis=0) + shown.max(axis=0)) / 2
    scale = np.min((_SIZE - 2 * _MARGIN) / np.maximum(np.ptp(shown, axis=0), 1e-9))

    def placed(world: Array) -> list[list[int]]:
        xy = np.nan_to_num((world @ axes.T - middle) * scale + _SIZE / 2)
        return list(xy.clip(-1e5, 1e5).round().astype(int).tolist())

    image = np.full((_SIZE[1], _SIZE[0], 3), 255, np.uint8)
    for xy in placed(points):
        cv2.circle(image, xy, 1, _GREY, -1, cv2.LINE_AA)
    tips = placed(true_centres + np.array([pose.rotation[2] for pose in truth]) * 20 / scale)
    for number, (xy, tip) in enumerate(zip(placed(true_centres), tips, strict=True)):
        colour = _ORANGE if found[number] is None else _BLACK
        cv2.line(image, xy, tip, colour, 1, cv2.LINE_AA)
        cv2.circle(image, xy, 8, colour, 3 if number == own else 1, cv2.LINE_AA)
    for xy in placed(centres):
        cv2.circle(image, xy, 4, _BLUE, -1, cv2.LINE_AA)
    return image


def _aligned(points: Array, poses: Sequence[tuple[Pose, Pose]]) -> Array:
    """The model's points under the similarity that best puts its cameras on the true ones."""
    left, _, right = np.linalg.svd(sum(true.rotation.T @ ours.rotation for ours, true in poses))
    turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    ours, theirs = np.array([[pose.centre for pose in pair] for pair in poses]).swapaxes(0, 1)
    scale = theirs.var(axis=0).sum() ** 0.5 / max(ours.var(axis=0).sum() ** 0.5, 1e-12)
    return np.asarray(scale * (points - ours.mean(axis=0)) @ turn.T + theirs.mean(axis=0))
